"""What each Ascend C call means, as instructions of the `tiling` dialect. Start at `forms`.

The other modules have the forms of one family of calls each. Importing this registers them all.
"""

from . import copies, core, cube, vector
from .forms import FORMS

__all__ = ["FORMS", "copies", "core", "cube", "vector"]
