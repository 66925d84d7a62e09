import subprocess
import zipfile
from pathlib import Path

import pytest

from sweep.backends.cudnn.locate import Located, locate
from sweep.errors import CannotRun


def packaged(folder, version):
    """The files of a system package. Gives the linker's name."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"libcudnn.so.{version}").touch()
    link = folder / f"libcudnn.so.{version[0]}"
    link.symlink_to(f"libcudnn.so.{version}")
    return link


@pytest.fixture
def installed(wheels, tmp_path, monkeypatch):
    """The wheel of 9.19.0 in site-packages, and not on the index."""
    path = wheels.add("9.19.0.56", 13)
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(tmp_path / "site-packages")
    path.unlink()
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    return Located(tmp_path / "site-packages/nvidia/cudnn/lib/libcudnn.so.9", "9.19.0")


@pytest.fixture
def system(wheels, tmp_path):
    return Located(packaged(tmp_path / "usr/lib/x86_64-linux-gnu", "9.14.0"), "9.14.0")


def test_the_default_is_the_wheel_else_the_system(installed, system):
    assert locate(None, 13) == locate("wheel", 13) == installed
    assert locate(None, 12) == locate("system", 13) == system


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (None, "nvidia-cudnn-cu12 wheel is not installed, and there is no libcudnn"),
        ("wheel", "nvidia-cudnn-cu12 wheel is not installed. Install the cu12 extra"),
        ("system", "no libcudnn on LD_LIBRARY_PATH"),
        ("whel", "cudnn=whel is not a folder on this node, and not wheel, system, latest or a release"),
        ("x" * 300, "cannot read cudnn=x"),
    ],
)
def test_what_is_absent_is_named(wheels, spec, cause):
    with pytest.raises(CannotRun, match=cause):
        locate(spec, 12)


def test_releases_on_the_node_are_found_with_no_index(installed, system, tmp_path):
    assert locate("9.14.0", 13) == locate("9.14", 13) == system
    assert locate("9.19.0", 13) == locate("9.19.0.56", 13) == installed
    assert not (tmp_path / "cache").exists()


def test_a_missing_release_is_told_with_what_the_node_has(installed, system):
    with pytest.raises(
        CannotRun, match=r"9\.1\.0 is not on this node \(it has 9\.14\.0, 9\.19\.0\.56\).*pip said"
    ):
        locate("9.1.0", 13)


def test_system_never_means_the_wheel(installed, system, tmp_path, monkeypatch):
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/libcudnn.so.9").symlink_to(installed.library)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{installed.library.parent}::{tmp_path}/linked")
    monkeypatch.setenv("CUDNN_PATH", str(installed.library.parents[1]))
    (tmp_path / "ld.so.cache").write_text(f"\tlibcudnn.so.9 (libc6,x86-64) => {installed.library}\n")
    assert locate("system", 13) == system


def test_system_follows_the_environment_then_the_linkers_cache(system, tmp_path, monkeypatch):
    cached = packaged(tmp_path / "vendor libs", "9.1.0")
    (tmp_path / "ld.so.cache").write_text(
        f"\tlibcudnn.so.9 (libc6,x86-64) => {tmp_path}/gone/libcudnn.so.9\n"
        f"\tlibcudnn.so.9 (libc6,x86-64) => {cached}\n"
    )
    assert locate("system", 12) == Located(cached, "9.1.0")
    toolkit = packaged(tmp_path / "cuda/lib64", "9.2.0")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))
    assert locate("system", 12).library == toolkit
    first = packaged(tmp_path / "mine", "8.9.7")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(first.parent))
    assert locate("system", 12) == Located(first, "8.9.7")
    assert locate("9.14.0", 12) == system


def test_a_system_library_with_a_bare_name_is_asked_its_release_in_another_process(
    wheels, tmp_path, compiler
):
    (tmp_path / "usr/lib").mkdir(parents=True)
    library = tmp_path / "usr/lib/libcudnn.so.9"
    source = "long cudnnGetVersion(void) { return 91002; }"
    subprocess.run([compiler, "-shared", "-xc", "-", "-o", library], input=source, text=True, check=True)
    assert locate("system", 12) == Located(library, None)
    assert locate("9.10.2", 12) == Located(library, "9.10.2")
    assert str(library) not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("inner", ["", "lib", "lib64", "lib/aarch64-linux-gnu", "nvidia/cudnn/lib"])
def test_a_folder_may_be_a_prefix(tmp_path, inner):
    library = packaged(tmp_path / "my [cudnn] é" / inner, "9.10.2")
    assert (
        locate(str(tmp_path / "my [cudnn] é"), 12) == locate(str(library), 12) == Located(library, "9.10.2")
    )


def test_a_wheels_tree_tells_its_release(installed):
    for folder in installed.library.parents[:4]:
        assert locate(str(folder), 12) == installed


def test_a_link_leads_to_the_folder_with_the_sub_libraries(tmp_path):
    library = packaged(tmp_path / "real", "9.10.2")
    packaged(tmp_path / "real", "8.9.7")
    (tmp_path / "libcudnn.so.9").symlink_to(library)
    assert locate(str(tmp_path), 12).library == locate(str(tmp_path / "real"), 12).library == library


def test_a_folder_without_cudnn_is_refused(tmp_path):
    (tmp_path / "libcudnn.so.9").symlink_to("gone")
    with pytest.raises(CannotRun, match=r"there is no libcudnn\.so\.N in"):
        locate(str(tmp_path), 12)
