"""How an aclnn call fails."""

from enum import IntEnum
from typing import Any

from ...hardware.errors import AscendError


class Status(IntEnum):
    """CANN's return codes, under CANN's names."""

    ACLNN_SUCCESS = 0
    ACLNN_ERR_PARAM_NULLPTR = 161001
    ACLNN_ERR_PARAM_INVALID = 161002
    ACLNN_ERR_INNER_TILING_ERROR = 561002


class AclnnError(AscendError):
    """A call that aclnn refuses. `status` is the code that it returns, and `cause` what it keeps to itself."""

    def __init__(self, status: Status, cause: str, place: str | None = None) -> None:
        prefix = f"{place}: " if place else ""
        super().__init__(f"{prefix}error: aclnnCat fails with {status.value} ({status.name}): {cause}")
        self.status = status
        self.cause = cause
        self.place = place

    def __reduce__(self) -> tuple[Any, ...]:
        return AclnnError, (self.status, self.cause, self.place)


def invalid(cause: str) -> AclnnError:
    return AclnnError(Status.ACLNN_ERR_PARAM_INVALID, cause)
