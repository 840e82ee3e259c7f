"""`--array`: products and array files, and arrays that are given for something else."""

import csv

import numpy as np
import pytest
from plane_waves import PLACES, RATE, array_scene, heard, noise, record, record_open, save, scene, towards

from seldcli.errors import InputError
from seldcli.geometry import angle_between
from seldcli.io.audio import Samples, open_audio, read_audio
from seldcli.io.audio.arrayfile import array_text, is_array_file, load_array
from seldcli.microphones import FOA, MIC
from seldcli.products import PRODUCTS
from seldcli.spec.audio import MOST_WITNESSES, AudioOptions

SQUARE = PRODUCTS["respeaker-usb"].points
TRIANGLE = ((0.05, 0, 0), (0, 0.025, 0), (-0.05, 0, 0.01))


@pytest.fixture
def array_file(tmp_path):
    def write(text):
        (tmp_path / "array.csv").write_text(text)
        return tmp_path / "array.csv"

    return write


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_survives_its_own_file(array_file, name):
    path = array_file(array_text(load_array(name.upper().replace("-", "_"))))
    assert load_array(path) == PRODUCTS[name]
    assert is_array_file(path)


def test_the_dcase_tetrahedron_is_four_capsules_of_the_eigenmike():
    capsules = PRODUCTS["eigenmike"].points[list(PRODUCTS["dcase"].raw_channels)]
    np.testing.assert_allclose(capsules, MIC.points, atol=1e-9)


def test_a_product_finds_its_microphones_among_its_raw_channels():
    microphones = record_open(noise(0.5), (-120, 30), SQUARE)
    raw = np.column_stack([noise(0.5, 1), microphones, np.zeros(len(microphones))])
    options = AudioOptions(array=load_array("respeaker"))
    for samples in (microphones, raw):
        foa, _ = read_audio(Samples(samples, RATE), options, FOA)
        assert angle_between(heard(foa), towards(-120, 30)) < 10
    with pytest.raises(InputError, match="has 5 channels, but respeaker-usb needs 4, or all 6"):
        read_audio(Samples(raw[:, :5], RATE), options, FOA)


@pytest.mark.parametrize(
    "text",
    [
        "0.05,0,0\n0,0.025,0\n-0.05,0,0.01\n",
        "\ufeffX;Y;Z\r\n0,05;0;0\r\n0;0,025;0\r\n\r\n-0,05;0;0,01\r\n",
        "name,z,x,y\nfront,0,0.05,0\nleft,0,0,0.025\nback,0.01,-0.05,0\n",
        "channel,x (mm),y (mm),z (mm)\n3,-50,0,10\n1,50,0,0\n2,0,25,0\n",
    ],
)
def test_an_array_file_as_people_save_it(array_file, text):
    np.testing.assert_allclose(load_array(array_file(text)).positions, TRIANGLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n50,0,0\n-50,0,0\n", "not in millimetres"),
        ("x,y,z\n0.05,0,0\n0,0,0\n0.05,0,0\n", "microphones 1 and 3 are at one point"),
        ("x,y,z\n0.05,0,0\n", "2 to 64 microphones"),
        ("x,y,z\n", "no positions"),
        ("x,y,z\n0.05,0,0\n0,left,0\n", r":3: y is 'left'"),
        ("azimuth,elevation,radius\n0,0,0.04\n90,0,0.04\n", "named x"),
        ("1,0.05,0,0\n2,0,0,0\n", "no header"),
        ("x,y,z,sphere\n0.04,0,0,yes\n0,0.02,0,yes\n", "equally far"),
        ("x,y,z,sphere\n0.04,0,0,yes\n0,0.04,0,no\n", "either yes or no"),
    ],
)
def test_a_bad_array_file(array_file, text, message):
    with pytest.raises(InputError, match=rf"array\.csv.*{message}"):
        load_array(array_file(text))


def test_the_option(seld):
    assert "did you mean uma-16?" in seld("check", "a.wav", "--array", "umma16", status=1).stderr
    assert "only one" in seld("check", "a.wav", "--array", "uma-8", "--format", "foa", status=2).stderr


@pytest.mark.parametrize("gains", [1, [1.7, 1, 1, 1]], ids=["equal", "as in SN3D"])
@pytest.mark.parametrize("places", [[(-120, 0)], PLACES], ids=["one source", "several"])
@pytest.mark.parametrize("name", ["respeaker-usb", "respeaker-4", "respeaker-4-linear", "uma-16"])
def test_open_microphones_are_neither_foa_nor_the_tetrahedron(name, places, gains):
    samples = array_scene(PRODUCTS[name].points, places)
    samples[:, :4] *= gains
    for options in [AudioOptions(), AudioOptions("mic", (0, 1, 2, 3))]:
        with pytest.raises(InputError, match=r"separate microphones.*; give --array") as error:
            read_audio(Samples(samples, RATE), options, FOA)
        assert "--format" not in str(error.value)


@pytest.mark.parametrize("seed", range(20))
def test_any_four_open_microphones_are_refused_and_no_format_is_advised_outright(seed):
    random = np.random.default_rng(seed)
    positions = random.uniform(-1, 1, (4, 3)) * random.choice([0.01, 0.03, 0.1, 0.3])
    samples = array_scene(positions, random.uniform([-180, -90], [180, 90], (2, 2)))
    with pytest.raises(InputError, match="--array"):
        read_audio(Samples(samples + random.normal(0, 1e-3, samples.shape), RATE), expect=FOA)


def test_the_tetrahedron_passes_as_room_simulators_make_it():
    samples = array_scene(MIC.points)
    np.testing.assert_allclose(read_audio(Samples(samples, RATE), AudioOptions("mic"))[0], samples, atol=1e-6)


def test_a_second_usable_array():
    for format, array in [(None, MIC), ("foa", FOA)]:
        with open_audio(Samples(scene(), RATE), AudioOptions(format), MIC, otherwise=FOA) as recording:
            assert recording.array == array


def test_files_that_are_alike_share_their_evidence(seld, tmp_path):
    # From this side, A-format has nearly the ratio of powers that FOA has.
    passing = save(tmp_path / "in/passing.wav", record(noise(0.3), (80, 10), "aformat"))
    seld("locate", passing, "-o", "-")
    for number, place in enumerate(PLACES[1:]):
        save(tmp_path / f"in/{number}.wav", record(noise(0.3), place, "aformat"))
    save(tmp_path / "in/true.wav", scene(each=0.1))
    save(tmp_path / "in/other rate.wav", record(noise(0.3), (80, 10), "aformat"), 48_000)
    save(tmp_path / "in/elsewhere/passing.wav", record(noise(0.3), (80, 10), "aformat"))
    result = seld("locate", tmp_path / "in", "-o", tmp_path / "out", "-j", 1, status=1)
    assert f"{passing}: its channels, with those of the files like it, look like aformat" in result.stderr
    written = sorted(str(path.relative_to(tmp_path / "out")) for path in (tmp_path / "out").rglob("*.csv"))
    assert written == ["elsewhere/passing.csv", "other rate.csv", "true.csv"]


def test_witnesses_are_few_and_no_setting():
    options = AudioOptions().among(f"takes/{number}.wav" for number in range(5000))
    assert len(options.witnesses["takes"]) == MOST_WITNESSES
    assert (options, options.to_json()) == (AudioOptions(), AudioOptions().to_json())


def test_a_real_respeaker(seld, shared):
    folder = shared / "data/respeaker"
    for options in ([], ["--format", "mic"]):
        report = seld("check", folder, "-j", 1, *options, status=1).stdout
        assert report.count("; give --array") == 12
    truth = list(csv.DictReader((folder / "truth.csv").read_text().splitlines()))
    names = [row["file"] for row in truth]
    for row in (row for row in truth if names.count(row["file"]) == 1):
        foa, _ = read_audio(folder / row["file"], AudioOptions(array=load_array("respeaker")), FOA)
        x, y, _ = heard(foa)
        assert angle_between(np.array([x, y, 0]) / np.hypot(x, y), towards(float(row["azimuth"]), 0)) < 15
