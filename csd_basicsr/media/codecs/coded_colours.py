"""The colour tags inside an AVIF's or a HEIC's coded picture, which count where its container has none."""

import io

from csd_basicsr.media.colour_spaces import UNSPECIFIED


def colour_tags(content: bytes) -> tuple[int, int]:
    """Return the primaries and the transfer of the first picture, by their numbers in ITU-T H.273."""
    import av  # it is slow to import, and few files need it

    try:
        with av.open(io.BytesIO(content), "r", format="mov") as container:
            picture = container.streams.video[0].codec_context
            return picture.color_primaries, picture.color_trc
    except av.FFmpegError, IndexError:  # the picture's own decoder has accepted the file
        return UNSPECIFIED, UNSPECIFIED
