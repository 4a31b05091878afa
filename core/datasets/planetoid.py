"""Cora, Citeseer and Pubmed in the files of Yang, Cohen and Salakhutdinov (2016), with their public split."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from core.data.dataset import Dataset
from core.data.metadata import ProgressCallback
from core.datasets.download import fetch_file
from core.datasets.planetoid_files import PLANETOID_SUFFIXES
from core.io.building.assembly import assemble_dataset
from core.io.readers.planetoid import read_planetoid_files

URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
# The files only number the classes. These names are matched by class size to the original LINQS releases.
TOPICS = {
    "cora": ("theory", "reinforcement", "genetic", "neural nets", "probabilistic", "case-based", "rules"),
    "citeseer": ("AI", "learning", "retrieval", "databases", "agents", "interaction"),
    "pubmed": ("experimental", "type 2", "type 1"),
}
BLOB_IDS = {
    "ind.cora.y": "58e30ef120d3553cfaac33ff28c6b5436dbef661",
    "ind.cora.tx": "6e856d777401ee15dc8619db76c97d0a40ba2d60",
    "ind.cora.ty": "da1734ab670b5c8ecee78a9c30b35566df916f4b",
    "ind.cora.allx": "44d53b1fece343538e45592caac521d73c6f98d6",
    "ind.cora.ally": "04fbd0b083d09341fcf16b395c642329637f0542",
    "ind.cora.graph": "4d3bf85dfc8b1c105a2c995597a1b3eed6947925",
    "ind.cora.test.index": "ded8092db4cd767a367eebe09003b954a5316f24",
    "ind.citeseer.y": "e857ac49b611da98e101a068cf4855350274f68a",
    "ind.citeseer.tx": "b2aff18aa1fc6f4f5e8c64db7643b59b24e42584",
    "ind.citeseer.ty": "3795f79df0cd1123f4478b77c148a5fbacc4cefb",
    "ind.citeseer.allx": "592091071ac35b78599c722d0e60b1c655711728",
    "ind.citeseer.ally": "7503f81a0b6ac1cc21cb5a97073542a6b1dfe99c",
    "ind.citeseer.graph": "a01dca663d0103c130f525017a4a9c313037e286",
    "ind.citeseer.test.index": "62d9e3d5ed53c66b069125af98529d76c70d9b3e",
    "ind.pubmed.y": "e86670576c85340eeb2271b3c918bfa89322b2cf",
    "ind.pubmed.tx": "eee4f3c988fde0da87a9ec7b01ca5e7863c1b1f1",
    "ind.pubmed.ty": "225a0bb9bb6430e3925d04688daf6a0da964c07a",
    "ind.pubmed.allx": "3b86bccf08111c37c632a9dd8ab63db25ea76361",
    "ind.pubmed.ally": "4c8bcdc80882dd225fe4dd4fafd723baa616ac97",
    "ind.pubmed.graph": "76eb87e628a6b9d43fc31ea42c8c6c8f3e52b404",
    "ind.pubmed.test.index": "41f6befcb7750cc4858cb852f2b349a9598cb2f4",
}


def _has_expected_hash(name: str, path: Path) -> bool:
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == BLOB_IDS[name]


def fetch_planetoid(name: str, progress: ProgressCallback | None = None) -> Dataset:
    """Load `name` (cora, citeseer or pubmed) from GRAPHLEARN_DATA, else the cache, else the publisher's URL."""
    file_names = {suffix: f"ind.{name}.{suffix}" for suffix in PLANETOID_SUFFIXES}
    paths = {
        suffix: fetch_file(
            f"{URL}/{file_name}", f"planetoid/{file_name}", partial(_has_expected_hash, file_name), progress
        )
        for suffix, file_name in file_names.items()
    }
    data = assemble_dataset(read_planetoid_files(name, paths.__getitem__))
    return data.replace_target(replace(data.target, class_descriptions=TOPICS[name]))
