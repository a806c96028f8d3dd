"""A tiny estimator that follows the saving protocol, and a second reader and writer of the format."""

import copy
import json
import random
import struct
import zlib

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from briskit._estimator import Estimator


class Centre(OneToOneFeatureMixin, TransformerMixin, Estimator):
    _callables_used_only_in_fit = ("watch",)

    def __init__(self, note=None, watch=False):
        self.note = note
        self.watch = watch

    def fit(self, X, y=None):
        self.mean_ = validate_data(self, X).mean(axis=0)
        return self

    def transform(self, X):
        return validate_data(self, X, reset=False) - self.mean_

    def _fitted_state(self):
        return {"mean": self.mean_, "names": getattr(self, "feature_names_in_", None)}

    def _restore(self, state):
        self.mean_ = state["mean"].astype(np.float64)
        self.n_features_in_ = len(self.mean_)
        if state["names"] is not None:
            self.feature_names_in_ = state["names"]


def split_file(content):
    """The description and the array bytes, read as docs/model-file.md says and without briskit's reader."""
    (text_size,) = struct.unpack_from("<Q", content, 20)
    return json.loads(content[28 : 28 + text_size]), content[28 + text_size : -4]


def join_file(description, payload, version=1):
    """A file with correct sizes and checksum, whatever it describes."""
    text = json.dumps(description).encode()
    content = b"\x89BRISK\r\n" + struct.pack("<IQQ", version, 32 + len(text) + len(payload), len(text)) + text + payload
    return content + struct.pack("<I", zlib.crc32(content))


def mutated(description, draw):
    """A copy in which one value, at any depth, is gone or replaced by an unlikely one."""

    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    description = copy.deepcopy(description)
    node, key = draw.choice(list(places(description)))
    if draw.random() < 0.2:
        del node[key]
    else:
        node[key] = draw.choice([None, -1, 0, 1, 2, 1000, 2**62, 0.5, "", "x", [], {}, [[]]])
    return description


def spoiling(path):
    """Rewrite the file 200 times, each with one wrong value or byte and a right checksum, and yield after each."""
    description, payload = split_file(path.read_bytes())
    draw = random.Random(0)
    for attempt in range(200):
        if attempt % 2 or not payload:
            path.write_bytes(join_file(mutated(description, draw), payload))
        else:
            changed = bytearray(payload)
            changed[draw.randrange(len(changed))] = draw.choice([0, 1, 2, 9, 127, 128, 255])
            path.write_bytes(join_file(description, changed))
        yield
