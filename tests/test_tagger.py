"""Finding, downloading and loading a tagger."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from stand_in import TAGS, band_noise, write_tagger

from seldcli.detection import hierarchy
from seldcli.detection.tagger import Tagger, _stated_rate
from seldcli.errors import InputError, SeldError
from seldcli.io import yamnet


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a stand-in on loopback as the default tagger, to a user with an empty cache."""
    (tmp_path / "site").mkdir()
    model = write_tagger(tmp_path / "site/model.tflite")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=model.parent)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(yamnet, "URL", f"http://127.0.0.1:{http.server_port}/model.tflite")
        monkeypatch.setattr(yamnet, "SHA256", hashlib.sha256(model.read_bytes()).hexdigest())
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("SELD_TAGGER", raising=False)
        yield http, model
        http.shutdown()


def test_the_default_is_downloaded_once(server):
    _, model = server
    content = model.read_bytes()
    path = yamnet.find_tagger()
    model.unlink()
    assert yamnet.find_tagger() == path
    assert path.read_bytes() == content


def test_a_terminal_gets_a_progress_bar(server, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    yamnet.find_tagger()
    assert "100%" in capsys.readouterr().err


def test_a_download_with_the_wrong_checksum_is_not_kept(server, tmp_path):
    server[1].write_bytes(b"Please sign in to this network")
    with pytest.raises(SeldError, match="checksum"):
        yamnet.find_tagger()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_offline_the_error_says_what_to_fetch_and_where_to_put_it(server, tmp_path):
    server[0].shutdown()
    server[0].server_close()
    with pytest.raises(SeldError) as raised:
        yamnet.find_tagger()
    assert yamnet.URL in str(raised.value)
    assert str(tmp_path / "cache/seld-tagger/yamnet.tflite") in str(raised.value)


def test_the_option_comes_before_the_variable(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SELD_TAGGER", str(tmp_path / "variable"))
    assert yamnet.find_tagger() == tmp_path / "variable"
    assert yamnet.find_tagger(tmp_path / "option") == tmp_path / "option"


def test_logits_and_scores_are_told_apart(tmp_path):
    window = band_noise("low", 1, rate=16_000)
    plain, raw = (Tagger(write_tagger(tmp_path / "t", logits=each)).hear(window) for each in (False, True))
    assert plain.scores[0] > 0.9
    np.testing.assert_allclose(raw.scores, plain.scores, atol=1e-5)


def test_tags_may_stand_beside_the_model(tmp_path):
    path = write_tagger(tmp_path / "birds.tflite", tags=None)
    with pytest.raises(InputError, match=r"birds\.txt"):
        Tagger(path)
    (tmp_path / "birds.txt").write_text("\r\n".join(TAGS) + "\r\n", "utf-8-sig")
    assert Tagger(path).tags == tuple(TAGS)


def test_tags_must_be_as_many_as_scores(tmp_path):
    with pytest.raises(InputError, match="has 2 tags"):
        Tagger(write_tagger(tmp_path / "t.tflite", tags=["one", "two"]))


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.9, 0.995])
def test_a_truncated_tagger_is_refused(tmp_path, share):
    path = write_tagger(tmp_path / "t.tflite")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"t\.tflite: .*fetch it again"):
        Tagger(path)


def test_one_flipped_bit_in_yamnet_is_refused(shared, tmp_path):
    content = bytearray((shared / "data/tagger/yamnet.tflite").read_bytes())
    content[2_000_000] ^= 1
    (tmp_path / "y.tflite").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        Tagger(tmp_path / "y.tflite")


def test_our_last_layer_gives_yamnets_own_scores(shared, tmp_path):
    path = shared / "data/tagger/yamnet.tflite"
    (tmp_path / "other.tflite").write_bytes(path.read_bytes() + b"\0")  # which is run as any other model is
    ours, theirs = Tagger(path), Tagger(tmp_path / "other.tflite")
    assert ours.is_yamnet and not theirs.is_yamnet
    tone = 0.02 * np.sin(0.3 * np.arange(ours.length))
    assert ours.tags[ours.hear(tone).scores.argmax()] == "Sine wave"
    np.testing.assert_allclose(ours.hear(tone).scores, theirs.hear(tone).scores, atol=0.05)
    assert _stated_rate(path.read_bytes()) == 16_000


def test_the_hierarchy_spells_tags_as_yamnet_does(shared):
    parents = hierarchy._parents()
    named = {*parents, *parents.values(), *hierarchy.SETTINGS, *hierarchy.UMBRELLAS}
    assert named <= set(Tagger(shared / "data/tagger/yamnet.tflite").tags)
    assert hierarchy.broader("Bark") == ["Dog", "Domestic animals, pets", "Animal"]
