"""Image files as tensors."""

import io

import numpy as np

from workbench.runtime.errors import RunError
from workbench.runtime.ops.arrays import choose
from workbench.runtime.ops.registry import Array, Namespace, op


@op("ImageDecoder", host_only=True)
def image_decoder(xp: Namespace, encoded: Array, *, pixel_format: str = "RGB") -> Array:
    # Pillow takes longer to import than all the ops together.
    from PIL import Image

    mode = choose("pixel_format", pixel_format, {"RGB": "RGB", "BGR": "RGB", "Grayscale": "L"})
    formats = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
    try:
        pixels = np.atleast_3d(Image.open(io.BytesIO(encoded.tobytes()), formats=formats).convert(mode))
    except (OSError, Image.DecompressionBombError) as error:
        raise RunError("the bytes are not an image that can be decoded") from error
    return pixels[..., ::-1] if pixel_format == "BGR" else pixels
