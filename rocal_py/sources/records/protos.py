"""Parses the protobuf messages of TensorFlow, Caffe and Caffe2. Only the fields in use are declared."""

from typing import Any

from rocal_py.sources.records.index import BadRecordError
from rocal_py.system.extras import requires_extra

with requires_extra("records"):
    from google.protobuf import descriptor_pb2, message_factory
    from google.protobuf.message import DecodeError

# Each field is "type name number"; a star marks a repeated one.
_MESSAGES = {
    "Example": "Features features 1",
    "Features": "*Entry entries 1",
    "Entry": "bytes key 1, bytes feature 2",
    "Feature": "Strings strings 1, Floats floats 2, Integers integers 3",
    "Strings": "*bytes values 1",
    "Floats": "*float values 1",
    "Integers": "*int64 values 1",
    "Datum": "int32 channels 1, int32 height 2, int32 width 3, bytes data 4, int32 label 5, bool encoded 7",
    "AnnotatedDatum": "Datum datum 1, *AnnotationGroup groups 3",
    "AnnotationGroup": "int32 label 1, *Annotation annotations 2",
    "Annotation": "Box box 2",
    "Box": "float xmin 1, float ymin 2, float xmax 3, float ymax 4, int32 label 5, bool difficult 6",
    "TensorProtos": "*TensorProto tensors 1",
    "TensorProto": "*int64 dims 1, *int32 int32_data 4, bytes byte_data 5, *bytes string_data 6",
}


def _build_message_classes() -> dict[str, Any]:
    """Returns a protobuf class for each of `_MESSAGES`, by name."""
    file = descriptor_pb2.FileDescriptorProto(name="records.proto")
    for message, fields in _MESSAGES.items():
        descriptor = file.message_type.add(name=message)
        for kind, name, number in map(str.split, fields.split(", ")):
            label = "LABEL_REPEATED" if "*" in kind else "LABEL_OPTIONAL"
            kind = kind.lstrip("*")
            type_option = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            descriptor.field.add(name=name, number=int(number), label=label, **type_option)
    return dict(message_factory.GetMessages([file]))


_MESSAGE_CLASSES = _build_message_classes()


def parse(message: str, data: bytes) -> Any:
    """Parses `data` as the message type of this name. Raises `BadRecordError` if that fails."""
    try:
        return _MESSAGE_CLASSES[message].FromString(data)
    except DecodeError as error:
        raise BadRecordError(f"it is damaged, or not of the type {message}") from error
