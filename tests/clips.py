"""Making clips, and looking into them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from support import night

CODECS = {".webm": ("libvpx-vp9", "libopus"), ".avi": ("mpeg4", "mp3")}
DEFAULT_CODECS = ("libx264", "aac")
WITHOUT_CRF = ("mjpeg", "mpeg4")
SAMPLE_RATE = 48000
SAMPLES_PER_FRAME = SAMPLE_RATE // 25
STILL = night(0, (64, 96))
EXACT = 2 | 1 << 13 | 1 << 18  # swscale's flags for bilinear, full colour resolution and accurate rounding


def write_clip(
    name,
    pictures,
    times=None,
    rotation=0,
    pix_fmt="yuv420p",
    options=None,
    video=None,
    audio=None,
    rate=25,
    **colour,
):
    """Write the pictures as a clip, with a tone as its sound.

    `times` are in frames. `video` and `audio` name other codecs than the container's usual ones. `options` are the
    muxer's, and `colour` has attributes of the encoder, such as `color_range`.
    """
    usual_video, usual_audio = CODECS.get(Path(name).suffix, DEFAULT_CODECS)
    video_codec = video or usual_video
    audio_codec = audio or usual_audio
    quality = {"qmin": "2", "qmax": "10"}
    if video_codec not in WITHOUT_CRF:
        quality["crf"] = "10"
    muxer = {".m4v": "mp4"}.get(Path(name).suffix)
    with av.open(name, "w", muxer, container_options=options or {}) as clip:
        clip.metadata["title"] = "Nuit d'été"
        video_stream = clip.add_stream(video_codec, rate, options=quality)
        audio_stream = clip.add_stream(audio_codec, SAMPLE_RATE)
        encoder = video_stream.codec_context
        encoder.height, encoder.width = pictures[0].shape[:2]
        encoder.pix_fmt = pix_fmt
        for key, value in colour.items():
            setattr(encoder, key, value)
        if rotation:
            video_stream.set_display_rotation(rotation)
        wanted = {"dst_color_range": colour.get("color_range"), "dst_colorspace": colour.get("colorspace")}
        for time, picture in zip(times or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture).reformat(format=pix_fmt, **wanted)
            frame.pts = time
            frame.time_base = 1 / Fraction(rate)
            clip.mux(video_stream.encode(frame))
        tone = _tone(SAMPLES_PER_FRAME * len(pictures))
        clip.mux([*audio_stream.encode(tone), *audio_stream.encode(), *video_stream.encode()])


def _tone(length):
    samples = np.sin(np.arange(length, dtype=np.float32) / 20)[None] / 2
    tone = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    tone.sample_rate = SAMPLE_RATE
    tone.pts = 0
    return tone


def frames(path):
    """Return a clip's decoded frames."""
    with av.open(str(path)) as clip:
        return list(clip.decode(video=0))


def sound(path):
    """Return the name of a clip's audio codec, and the bytes of each of its packets."""
    with av.open(str(path)) as clip:
        return clip.streams.audio[0].codec_context.name, [bytes(packet) for packet in clip.demux(audio=0)]


def means(path, columns=slice(None)):
    """Return each frame's mean colour, as a player shows it."""
    rgb = (
        frame.to_ndarray(format="rgb24", interpolation=EXACT, src_color_range=frame.color_range)
        for frame in frames(path)
    )
    return np.array([picture[:, columns].mean(axis=(0, 1)) for picture in rgb])
