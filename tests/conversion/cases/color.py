import albumentations as A  # noqa: N812
from torchvision import transforms as v1
from torchvision.transforms import v2

from tests.conversion.harness import Drawn, Fixed, Outcomes

CASES = [
    Fixed(A.RandomGamma((70, 70), p=1)),
    Drawn(A.RandomGamma((50, 150), p=0.7)),
    Outcomes(A.InvertImg()),
    Fixed(v1.RandomSolarize(100, p=1)),
    Drawn(v2.RandomSolarize(100, p=0.3)),
    Fixed(v2.RandomSolarize(100, p=1)),
]
