import os

import pytest

from supervisor.base.safe_paths import ParentOf, read_plain_file


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve()
    (root / "real/inner").mkdir(parents=True)
    (root / "real/inner/file").write_text("text")
    (root / "link").symlink_to("real")
    (root / "real/inner/alias").symlink_to("file")
    return root


@pytest.mark.parametrize(
    ("path", "found"), [("real/inner/file", b"text"), ("link/inner/file", None), ("real/inner/alias", None)]
)
def test_a_file_is_read_only_if_no_link_leads_to_it(root, path, found):
    assert read_plain_file(f"{root}/{path}", 100) == found


def test_missing_directories_are_made_but_not_behind_a_link(root):
    with ParentOf("real/new/deep/file", str(root), create=True) as (directory, name):
        os.mkdir(name, dir_fd=directory)
    with pytest.raises(OSError, match=f"{root}/link/other"):
        ParentOf("link/other/file", str(root), create=True)

    assert (root / "real/new/deep/file").is_dir()
    assert not (root / "real/other").exists()
