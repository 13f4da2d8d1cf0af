"""Making clips, and looking into them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from support import night

CODECS = {".webm": ("libvpx-vp9", "libopus"), ".avi": ("mpeg4", "mp3")}
WITHOUT_CRF = "mjpeg", "mpeg4"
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
    """With a tone as its sound. `times` are in frames."""
    video_codec, audio_codec = CODECS.get(Path(name).suffix, ("libx264", "aac"))
    muxer = {".m4v": "mp4"}.get(Path(name).suffix)
    with av.open(name, "w", muxer, container_options=options or {}) as clip:
        clip.metadata["title"] = "Nuit d'été"
        quality = {"qmin": "2", "qmax": "10"} | ({} if (video or video_codec) in WITHOUT_CRF else {"crf": "10"})
        video = clip.add_stream(video or video_codec, rate, options=quality)
        audio = clip.add_stream(audio or audio_codec, 48000)
        video.codec_context.height, video.codec_context.width = pictures[0].shape[:2]
        video.codec_context.pix_fmt = pix_fmt
        for key, value in colour.items():
            setattr(video.codec_context, key, value)
        if rotation:
            video.set_display_rotation(rotation)
        wanted = {"dst_color_range": colour.get("color_range"), "dst_colorspace": colour.get("colorspace")}
        for time, picture in zip(times or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture).reformat(format=pix_fmt, **wanted)
            frame.pts, frame.time_base = time, 1 / Fraction(rate)
            clip.mux(video.encode(frame))
        tone = np.sin(np.arange(1920 * len(pictures), dtype=np.float32) / 20)[None] / 2
        sound = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        sound.sample_rate, sound.pts = 48000, 0
        clip.mux([*audio.encode(sound), *audio.encode(), *video.encode()])


def frames(path):
    with av.open(str(path)) as clip:
        return list(clip.decode(video=0))


def sound(path):
    with av.open(str(path)) as clip:
        return clip.streams.audio[0].codec_context.name, [bytes(packet) for packet in clip.demux(audio=0)]


def means(path, columns=slice(None)):
    """Each frame's mean colour, as a player shows it."""
    rgb = (
        frame.to_ndarray(format="rgb24", interpolation=EXACT, src_color_range=frame.color_range)
        for frame in frames(path)
    )
    return np.array([picture[:, columns].mean(axis=(0, 1)) for picture in rgb])
