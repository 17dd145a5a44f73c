"""Offering flat values through DLPack."""

from . import _lamella

# Device types, as both Arrow and DLPack number them.
CPU = 1
CUDA = 2
CUDA_HOST = 3
CUDA_MANAGED = 13

_SIGNED, _UNSIGNED, _FLOAT = range(3)
# From an Arrow format to DLPack's code for the type, and its bits.
TENSOR_TYPES = {
    **{letter: (_SIGNED, 8 << step) for step, letter in enumerate("csil")},
    **{letter: (_UNSIGNED, 8 << step) for step, letter in enumerate("CSIL")},
    **{letter: (_FLOAT, 16 << step) for step, letter in enumerate("efg")},
}


class Tensor:
    """Values of one dimension, on the host or on a GPU."""

    __slots__ = ()

    def _tensor(self) -> tuple[object, int, int]:
        """The values as one array, with DLPack's code for their type and their bits."""
        raise NotImplementedError

    def __dlpack_device__(self) -> tuple[int, int]:
        raise NotImplementedError

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The values' own memory, which is ready on any stream, or on request a host copy."""
        own = self.__dlpack_device__()
        wanted = own if dl_device is None else tuple(dl_device)
        if wanted == own and not copy:
            return _lamella.export_tensor(*self._tensor())
        if wanted != (CPU, 0):
            raise BufferError("Lamella copies a tensor only to host memory")
        if copy is not None and not copy:
            raise BufferError("the values are on a GPU, and reach the host only as a copy")
        array, code, bits = self._tensor()
        is_versioned = max_version is not None and max_version[0] >= 1
        return _lamella.copy_tensor(_lamella.batch_to_host(array), code, bits, is_versioned)
