import albumentations as A  # noqa: N812
from torchvision.transforms import v2

from tests.conversion.cases.framing import BOXES, with_boxes
from tests.conversion.harness import Drawn, Fixed, Outcomes

CASES = [
    Drawn(A.CoarseDropout((1, 6), fill=(255, 0, 9), fill_mask=0, p=0.8)),
    Drawn(A.CoarseDropout((2, 4), (20, 50), (10, 60), p=1), BOXES, measure=with_boxes, slack=1),
    Outcomes(A.CoarseDropout((1, 1), (72, 72), (94, 94), fill=7, fill_mask=2, p=1), ("mask",)),
    Drawn(A.Erasing(p=0.8)),
    Drawn(A.Erasing((0.01, 0.5), (0.5, 1.5), fill_mask=1, p=1)),
    Drawn(A.XYMasking((1, 3), (0, 2), (2, 9), (5, 20), fill_mask=0, p=1)),
    Drawn(A.TimeMasking(p=1)),
    Drawn(A.FrequencyMasking(p=1)),
    Fixed(
        A.GridDropout(0.4, False, holes_number_xy=(3, 4), shift_xy=(2, 5), fill_mask=0, p=1), box_error=1.01
    ),
    Drawn(A.GridDropout(p=1)),
    Drawn(A.GridDropout(0.7, unit_size_range=(8, 30), p=1)),
    Drawn(A.PixelDropout(0.2, drop_value=200, p=0.7)),
    Drawn(v2.Compose([v2.PILToTensor(), v2.RandomErasing(0.8, value=200)]), ()),
]
