"""Whose fault it is when a model can't be had, against a stand-in for the hub on loopback."""

import hashlib
import json
import time
from email.utils import formatdate
from types import SimpleNamespace as Fake

import pytest
from huggingface_hub import constants

from advarena.harness import api
from advarena.harness.common.errors import HarnessError, InvalidEntry
from advarena.harness.entries import hub as asking
from advarena.harness.entries.weights import fetch
from advarena.harness.store import open_store
from tests.arenas import advarena
from tests.servers import serving

INDEX = "model.safetensors.index.json"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """`upsets` answers first, if it has anything to say. Pauses are noted instead of taken."""
    hub = Fake(files={"config.json": b"{}", "model.safetensors": b"weights"}, upsets=lambda request: None, pauses=[])

    def answer(request):
        content = hub.files.get(request.path.rpartition("/")[2])
        if upset := hub.upsets(request) or (content is None and (404, {})):
            return *upset, b""
        return 200, {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha256(content).hexdigest()}, content

    def fetched():
        with open_store(tmp_path / "store", write=True) as store:
            return {name: store.blobs.read(digest) for name, digest in fetch("some/net", store).files.items()}

    hub.fetched = fetched
    monkeypatch.setattr(asking, "time", Fake(sleep=hub.pauses.append, time=time.time))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with serving(answer) as address:
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        yield hub


@pytest.mark.parametrize(
    ("status", "headers", "error"),
    [
        (401, {"X-Error-Message": "Invalid username or password."}, InvalidEntry),
        (404, {"X-Error-Code": "RepoNotFound"}, InvalidEntry),
        (404, {"X-Error-Code": "RevisionNotFound"}, InvalidEntry),
        (401, {"X-Error-Code": "GatedRepo"}, InvalidEntry),
        (403, {"X-Error-Code": "GatedRepo"}, InvalidEntry),
        (403, {"X-Error-Code": "EgressLimitReached"}, HarnessError),
        *((status, {}, HarnessError) for status in (200, 401, 403, 404, 407, 429, 500, 503)),
    ],
)
def test_only_the_hubs_own_refusal_is_the_entrants(hub, status, headers, error):
    hub.upsets = lambda request: (status, headers)
    with pytest.raises(error):
        hub.fetched()
    assert hub.pauses == ([1, 2, 4] if status >= 429 else [])


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_a_busy_hub_is_asked_again_when_it_says(hub, method):
    waits = ["7", formatdate(time.time() + 30, usegmt=True), "soon"]
    hub.upsets = lambda request: request.command == method and waits and (429, {"Retry-After": waits.pop(0)})
    assert hub.fetched() == hub.files
    assert hub.pauses == [7, pytest.approx(25, abs=5), 4]


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_nobody_waits_for_an_hour(hub, method):
    hub.upsets = lambda request: request.command == method and (429, {"Retry-After": 3600})
    with pytest.raises(HarnessError, match="wait for 3600 s"):
        hub.fetched()
    assert not hub.pauses


def test_a_timeout_of_years_is_no_fault(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**10)
    assert hub.fetched() == hub.files


def test_shards_and_the_preprocessor_come_too(hub):
    shards = {f"model-0000{number}-of-00002.safetensors": b"part %d" % number for number in (1, 2)}
    index = json.dumps({"weight_map": dict(zip("abc", [*shards, *shards], strict=False))}).encode()
    hub.files = {"config.json": b"{}", "preprocessor_config.json": b'{"size": 8}', INDEX: index, **shards}
    assert hub.fetched() == hub.files


@pytest.mark.parametrize("shard", ["../up.safetensors", "code.bin", "absent.safetensors", 3])
def test_an_index_names_only_its_own_safetensors(hub, shard):
    index = json.dumps({"weight_map": {"a": shard}}).encode()
    hub.files = {"config.json": b"{}", INDEX: index, "up.safetensors": b"x", "code.bin": b"x"}
    with pytest.raises(InvalidEntry, match="safetensors"):
        hub.fetched()


def test_the_line_that_run_offers_finishes_the_round(arena, hub):
    hub.upsets = lambda request: (403, {})
    arena.configure(exclude=["old"])
    for name in ("old", "plain"):
        arena.defense(name)
    arena.entry("baselines/far", "attack", "", weights=["some/net"])
    with pytest.raises(HarnessError, match=r"baselines/far: could not fetch some/net .* HTTP 403") as raised:
        api.run(arena.root)
    line = str(raised.value).splitlines()[-1]
    said = advarena("status", arena.root).stderr
    assert "provisional" in said and line in said

    settings = arena.root / "arena.toml"
    settings.write_text(settings.read_text().replace('exclude = ["old"]', line))
    assert [(row["entry"], row["provisional"]) for row in api.run(arena.root)] == [("plain", False)]
