import struct
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps
from videos import numbered

from suturescope import InputError
from suturescope.media.photo import read_photo
from suturescope.scoring import find_photos

PICTURE = numbered(0b10110010)


def assert_like(pixels, expected=PICTURE):
    assert pixels.shape == expected.shape
    assert np.abs(pixels.astype(int) - expected).mean() < 3


@pytest.mark.parametrize(
    ("name", "form", "mode"),
    [
        ("a.JPG", "JPEG", "RGB"), ("a.jpg", "JPEG", "CMYK"), ("a.png", "PNG", "RGBA"), ("a.png", "PNG", "P"),
        ("a.png", "PNG", "L"), ("a.tif", "TIFF", "RGB"), ("a.tif", "TIFF", "CMYK"), ("a.webp", "WEBP", "RGB"),
        ("a.bmp", "BMP", "RGB"), ("really a png.jpg", "PNG", "RGB"), ("Știință é 縫.png", "PNG", "RGB"),
    ],
)  # fmt: skip
def test_every_common_format_and_mode_reads_alike(tmp_path, name, form, mode):
    image = Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE)
    image.save(tmp_path / name, form, quality=95) if form in ("JPEG", "WEBP") else image.save(tmp_path / name, form)
    assert_like(read_photo(tmp_path / name).pixels, np.dstack([image] * 3) if mode == "L" else PICTURE)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(tmp_path, suffix, orientation):
    image = Image.fromarray(PICTURE)
    image.getexif()[0x0112] = orientation
    image.save(tmp_path / f"a.{suffix}", exif=image.getexif())
    photo, upright = read_photo(tmp_path / f"a.{suffix}"), ImageOps.exif_transpose(image)
    assert photo.size == upright.size
    assert_like(photo.pixels, np.asarray(upright))


@pytest.mark.parametrize("suffix", ["tif", "png"])
@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("grey", [False, True])
def test_deep_pictures_are_scaled(tmp_path, suffix, white, grey):
    deep = (PICTURE / 255 * white).astype(np.uint16)
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), deep[..., 0] if grey else deep[..., ::-1])
    assert_like(read_photo(tmp_path / f"a.{suffix}").pixels, PICTURE[..., [0, 0, 0]] if grey else PICTURE)


def test_a_deep_tiff_is_turned_upright_too(tmp_path):
    Image.fromarray(PICTURE[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.tif", tiffinfo={0x0112: 6})
    assert_like(read_photo(tmp_path / "a.tif").pixels, np.rot90(PICTURE[..., [0, 0, 0]], -1))


def test_heic_is_read_with_the_extra_and_names_it_without(tmp_path, monkeypatch):
    pillow_heif.from_pillow(Image.fromarray(PICTURE)).save(tmp_path / "a.heic", quality=95)
    assert_like(read_photo(tmp_path / "a.heic").pixels)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"pip install .*\[heic\]"):
        read_photo(tmp_path / "a.heic")


@pytest.mark.parametrize("side", [14_200, 60_000])
def test_past_200_megapixels_is_refused_from_the_header_alone(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    with pytest.raises(InputError, match="200 megapixels"):
        read_photo(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp"])
def test_a_picture_cut_short_is_an_error(tmp_path, photo_file, suffix):
    Image.open(photo_file).save(tmp_path / f"a.{suffix}")
    data = (tmp_path / f"a.{suffix}").read_bytes()
    with pytest.raises(InputError, match="damaged"):
        read_photo(data[: len(data) // 2])


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"stitch,count\n1,8\n", "not a picture")])
def test_what_is_no_picture_is_named_so(data, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(data)


def test_a_folder_gives_its_photos_once_in_natural_order(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("p10.jpg", "p2.JPG", "sub/p2.jpg", "no-extension"):
        Image.fromarray(PICTURE).save(tmp_path / name, "JPEG")
    for name in ("Thumbs.db", ".DS_Store", "._p2.JPG", "notes.txt"):
        (tmp_path / name).write_bytes(b"clutter")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = [photo.relative_to(tmp_path).as_posix() for photo in find_photos([tmp_path, tmp_path / "p2.JPG"])]
    assert found == ["no-extension", "p2.JPG", "p10.jpg", "sub/p2.jpg"]
