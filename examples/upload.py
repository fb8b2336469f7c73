"""Stores a file with plain HTTP and prints its reference. Needs STRONGROOM_TOKEN, a writer's key.

    python3 examples/upload.py FILE RUN_ID KIND
"""

import base64
import hashlib
import json
import os
import sys
import time
import urllib.error
import urllib.request
import uuid


def put(content: bytes, **meta) -> dict:
    # With an idempotency key, a retry gets the first attempt's reference and stores nothing twice.
    meta.setdefault("idempotency_key", str(uuid.uuid4()))
    request = urllib.request.Request(
        os.environ.get("STRONGROOM_URL", "http://127.0.0.1:8420").rstrip("/") + "/v1/artifacts",
        data=content,
        headers={
            "Authorization": "Bearer " + os.environ["STRONGROOM_TOKEN"],
            "Artifact-Meta": json.dumps(meta),
            "Content-Type": "application/octet-stream",
            "Content-Digest": f"sha-256=:{base64.b64encode(hashlib.sha256(content).digest()).decode()}:",
        },
    )
    for pause in (1, 2, 4, 8, 15, 30, 0):
        try:
            with urllib.request.urlopen(request, timeout=30) as answer:
                return json.load(answer)
        except urllib.error.HTTPError as refusal:
            if refusal.code not in (429, 502, 503, 504) or not pause:
                raise RuntimeError(f"{refusal.code}: {refusal.read().decode()}") from None
        except OSError:
            if not pause:
                raise
        time.sleep(pause)


if __name__ == "__main__":
    path, run_id, kind = sys.argv[1:]
    with open(path, "rb") as file:
        print(json.dumps(put(file.read(), run_id=run_id, kind=kind)))
