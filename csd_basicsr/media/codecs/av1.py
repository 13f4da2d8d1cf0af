"""The colour tags inside an AVIF's coded picture, which count where its container has none.

The names of the fields are those of the AV1 specification's sequence header, and of ISO 14496-12's `iloc` box.
"""

import re
from collections.abc import Iterator

from csd_basicsr.media.profiles import UNSPECIFIED

# After a temporal delimiter, which may be absent, come the unit's type and its size.
SEQUENCE_HEADER = re.compile(rb"(\x12\x00)?\x0a[\x80-\xff]*[\x00-\x7f]")


class Bits:
    """Reads numbers of any width, highest bit first."""

    def __init__(self, content: bytes, start: int) -> None:
        self.content = content
        self.position = 8 * start

    def read(self, count: int) -> int:
        number = 0
        for _ in range(count):
            byte, bit = divmod(self.position, 8)
            number = 2 * number + (self.content[byte] >> (7 - bit) & 1)
            self.position += 1
        return number

    def skip(self, count: int) -> None:
        self.position += count


def colour_tags(content: bytes) -> tuple[int, int]:
    """Return the primaries and the transfer, by their numbers in ITU-T H.273."""
    for start in _picture_starts(content):
        if unit := SEQUENCE_HEADER.match(content, start):
            return _read_sequence_header(Bits(content, unit.end()))
    return UNSPECIFIED, UNSPECIFIED


def _picture_starts(content: bytes) -> Iterator[int]:
    """Yield where each item starts, in the order of their numbers, which puts colour before alpha and gain maps."""
    header = content.partition(b"mdat")[0]
    if b"iloc" in header:
        starts = dict(_item_starts(Bits(content, header.index(b"iloc") + len(b"iloc"))))
        yield from (starts[item] for item in sorted(starts))
    yield len(header) + len(b"mdat")  # an animation need have no items


def _item_starts(bits: Bits) -> Iterator[tuple[int, int]]:
    version = bits.read(8)
    bits.skip(24)  # flags
    offset_bits, length_bits, base_bits, index_bits = (8 * bits.read(4) for _ in range(4))
    number_bits = 32 if version == 2 else 16
    for _ in range(bits.read(number_bits)):
        item = bits.read(number_bits)
        construction_method = bits.read(16) if version else 0
        bits.skip(16)  # data_reference_index
        base = bits.read(base_bits)
        for extent in range(bits.read(16)):
            bits.skip(index_bits if version else 0)
            offset = bits.read(offset_bits)
            bits.skip(length_bits)
            if extent == 0 and construction_method == 0:  # the others count from elsewhere than the file's start
                yield item, base + offset


def _read_sequence_header(bits: Bits) -> tuple[int, int]:
    profile = bits.read(3)
    bits.skip(1)  # still_picture
    is_reduced = bits.read(1)
    if is_reduced:
        bits.skip(5)  # seq_level_idx
    else:
        _skip_operating_points(bits)
    width_bits, height_bits = bits.read(4) + 1, bits.read(4) + 1
    bits.skip(width_bits + height_bits)
    if not is_reduced and bits.read(1):  # frame_id_numbers_present_flag
        bits.skip(4 + 3)
    bits.skip(3)  # use_128x128_superblock, enable_filter_intra, enable_intra_edge_filter
    if not is_reduced:
        _skip_tools_between_frames(bits)
    bits.skip(3)  # enable_superres, enable_cdef, enable_restoration

    is_deep = bits.read(1)
    if is_deep and profile == 2:
        bits.skip(1)  # twelve_bit
    if profile != 1:
        bits.skip(1)  # mono_chrome
    if not bits.read(1):  # color_description_present_flag
        return UNSPECIFIED, UNSPECIFIED
    return bits.read(8), bits.read(8)


def _skip_operating_points(bits: Bits) -> None:
    delay_bits = 0
    if bits.read(1):  # timing_info_present_flag
        bits.skip(32 + 32)
        if bits.read(1):  # equal_picture_interval, whose length has as many digits as it has leading zeros
            zeros = 0
            while not bits.read(1):
                zeros += 1
            bits.skip(zeros)
        if bits.read(1):  # decoder_model_info_present_flag
            delay_bits = bits.read(5) + 1
            bits.skip(32 + 5 + 5)
    has_display_delay = bits.read(1)
    for _ in range(bits.read(5) + 1):
        bits.skip(12)  # operating_point_idc
        if bits.read(5) > 7:  # seq_level_idx
            bits.skip(1)  # seq_tier
        if delay_bits and bits.read(1):
            bits.skip(2 * delay_bits + 1)
        if has_display_delay and bits.read(1):
            bits.skip(4)


def _skip_tools_between_frames(bits: Bits) -> None:
    bits.skip(4)  # enable_interintra_compound to enable_dual_filter
    has_order_hint = bits.read(1)
    if has_order_hint:
        bits.skip(2)
    may_use_screen_tools = bits.read(1) or bits.read(1)  # chosen for each frame, or else forced
    if may_use_screen_tools and not bits.read(1):  # seq_choose_integer_mv
        bits.skip(1)
    if has_order_hint:
        bits.skip(3)
