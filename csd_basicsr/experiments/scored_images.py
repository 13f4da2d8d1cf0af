"""The images that `basicsr score` reads, with their set's bit depth applied."""

from pathlib import Path
from typing import NamedTuple

from csd_basicsr.errors import listing
from csd_basicsr.media.bit_depth import SENSOR_BITS
from csd_basicsr.storage.depths import at_depth, depth_of, depth_of_results
from csd_basicsr.storage.images import StoredImage, list_images_below


class ScoredImages(NamedTuple):
    """The images of the three folders, not yet paired. A folder that was not given has none."""

    results: list[StoredImage]
    references: list[StoredImage]
    inputs: list[StoredImage]


def scored_images(results: Path, references: Path | None, inputs: Path | None) -> ScoredImages:
    """List the images of each folder or LMDB, and tell the user of any other files there.

    The references and the inputs are one set. The results have at least as many bits as that set, and may have more,
    because a method may fill all 16.
    """
    found = ScoredImages(_images_in(results), _images_in(references), _images_in(inputs))
    set_bits = depth_of(found.references, found.inputs)
    result_bits = depth_of_results(found.results, set_bits)
    return ScoredImages(
        _scaled(found.results, result_bits, results),
        _scaled(found.references, set_bits, references),
        _scaled(found.inputs, set_bits, inputs),
    )


def _images_in(location: Path | None) -> list[StoredImage]:
    """List the images in a folder or an LMDB, and print the names of any other files."""
    if not location:
        return []
    images, others = list_images_below(location)
    if others:
        print(listing(f"Left out of {location}, not being images that we read:", others))
    return images


def _scaled(images: list[StoredImage], bits: int | None, location: Path | None) -> list[StoredImage]:
    """Return the images to be read at a depth of `bits`, and tell the user if that is a sensor's depth."""
    if images and bits in SENSOR_BITS:
        print(f"Any 16-bit pictures in {location} are taken to use {bits} of their bits.")
    return [at_depth(image, bits) for image in images]
