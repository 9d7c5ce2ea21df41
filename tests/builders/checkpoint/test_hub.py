"""What transformers has cached can be baked offline. The hub is a server on 127.0.0.1."""

import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading

import pytest

import onnxbake
from tests.support.inputs.texts import PROSE
from tests.support.oracle import outcomes

COMMIT = "a" * 40
SCRIPT = """
import os, sys, huggingface_hub, onnxbake, transformers

transformers.AutoTokenizer.from_pretrained("me/tiny")
transformers.AutoModelForCausalLM.from_pretrained("me/tiny")
huggingface_hub.constants.HF_HUB_OFFLINE = True
onnxbake.bake("me/tiny", "b.onnx", expose="max_new_tokens")

os.remove(huggingface_hub.try_to_load_from_cache("me/tiny", "generation_config.json"))
try:
    onnxbake.bake("me/tiny", "c.onnx")
except onnxbake.BakeError as error:
    print(error)
"""


def handler_for(files):
    class Hub(http.server.BaseHTTPRequestHandler):
        def content(self):
            path = self.path.partition("?")[0]
            if "/resolve/" in path:
                return files.get(path.rpartition("/")[2])
            if path.endswith(("/tree/main", f"/tree/{COMMIT}")):
                entries = ({"path": name, "size": len(data)} for name, data in files.items())
                return json.dumps([{"type": "file", "oid": "0", **it} for it in entries]).encode()
            if "/tree/" not in path:
                siblings = [{"rfilename": name} for name in files]
                return json.dumps({"id": "me/tiny", "sha": COMMIT, "siblings": siblings}).encode()
            return None

        def do_HEAD(self):
            content = self.content()
            self.send_response(404 if content is None else 200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("Content-Length", str(len(content or b"")))
            if content is None:
                self.send_header("X-Error-Code", "EntryNotFound")
            else:
                self.send_header("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.content() or b"")

    return Hub


@pytest.fixture
def endpoint(shelf, tmp_path):
    """It serves a sharded model, with a file that transformers does not download."""
    folder = shutil.copytree(shelf.checkpoint("gpt2"), tmp_path / "repository")
    (folder / "model.safetensors").unlink()
    shelf.oracle("gpt2").model.save_pretrained(folder, max_shard_size="60KB")
    (folder / "trainer_state.json").write_text("{}")
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert "model.safetensors.index.json" in files
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler_for(files)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_offline_a_cached_model_bakes_and_a_gap_in_the_cache_is_named(shelf, endpoint, tmp_path):
    hub = {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
    environment = os.environ | hub | {"HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, text=True, timeout=300
    )
    found = onnxbake.Bundle(tmp_path / "b.onnx").run(PROSE[:3], max_new_tokens=8)
    assert outcomes(found) == shelf.oracle("gpt2").expected(PROSE[:3], max_new_tokens=8)
    assert "the cache has no generation_config.json of me/tiny" in printed
