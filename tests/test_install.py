"""Each way to install, used as by someone who has neither the sources nor the build."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT, Trace, hetrace, run, start
from lttng_user import AS_USER

HIDE = 'mount -t tmpfs gone "$1" && mount -t tmpfs gone "$2" && shift 2'
ANNOTATED = "import hetrace\nwith hetrace.range('step'): print(hetrace.is_traced())"
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(hetrace 0.1 REQUIRED)
foreach(library ctl buffer reader)
    if(library STREQUAL buffer)
        add_library(${library} MODULE ../${library}.c)
    else()
        add_executable(${library} ../${library}.c)
    endif()
    target_link_libraries(${library} hetrace::${library})
endforeach()
"""


class User:
    """Runs commands where the checkout and the build are gone."""

    def __init__(self, prefix, mounts="true", **env):
        self.prefix = Path(prefix).absolute()
        self.mounts = mounts
        self.env = {"PATH": f"{self.prefix}/bin:/usr/sbin:/usr/bin:/bin", **env}

    def __call__(self, *command, **options):
        script = f'{HIDE} && {self.mounts} && exec "$@"'
        inside = ["unshare", "--mount", "sh", "-c", script, "sh", BUILD, ROOT]
        return run(*inside, *command, env=self.env, **options)

    def traces_a_program(self):
        self("cc", self.prefix / "share/doc/hetrace/examples/saxpy.c", "-o", "saxpy", "-lOpenCL")
        done = self("hetrace", "-o", "trace", "--force", "--telemetry", "--", "./saxpy")
        assert "hetrace:" not in done.stderr and re.search(r"\nsaxpy .* 100 ", done.stderr)
        trace = Trace().assert_whole()
        assert trace.calls()["clEnqueueNDRangeKernel"] == 100
        assert any(event["name"].startswith("counter") for event in trace.events())
        assert f"library   {self.prefix}/lib\n" in self("hetrace", "doctor").stdout
        assert "hetrace tally DIR" in self("man", "hetrace").stdout

    def annotates_python(self, python):
        assert self(python, "-c", ANNOTATED).stdout == "False\n"
        done = self("hetrace", "--api", "marker", "--", python, "-c", ANNOTATED)
        assert done.stdout == "True\n" and "\nstep " in done.stderr

    def write_sources(self):
        examples = self.prefix / "share/doc/hetrace/examples"
        self("cp", examples / "kernel_times.c", "buffer.c")
        self("cp", examples / "slow_calls.c", "reader.c")
        Path("ctl.c").write_text(
            "#include <hetrace/hetrace.h>\n"
            'int main(void) { hetrace_range_push("step"); hetrace_range_pop(); }\n'
        )

    def builds_with_pkg_config(self):
        self.write_sources()
        Path("built").mkdir(exist_ok=True)
        for library, output in ("ctl", "ctl"), ("buffer", "libbuffer.so"), ("reader", "reader"):
            ask = ["pkg-config", f"--with-path={self.prefix}/lib/pkgconfig", f"hetrace-{library}"]
            flags = self(*ask, "--cflags", "--libs").stdout.split()
            flags += ["-shared", "-fPIC"] * (library == "buffer")
            if self.prefix != Path("/usr"):
                flags.append("-Wl,-rpath," + self(*ask, "--variable=libdir").stdout.strip())
            self("cc", f"{library}.c", "-o", f"built/{output}", *flags)
        self.runs_what_was_built()

    def builds_with_cmake(self):
        self.write_sources()
        Path("project").mkdir()
        Path("project/CMakeLists.txt").write_text(CMAKE_PROJECT)
        shutil.rmtree("built", ignore_errors=True)
        self("cmake", "-S", "project", "-B", "built", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self("cmake", "--build", "built")
        self.runs_what_was_built()

    def runs_what_was_built(self):
        assert "\nstep " in self("hetrace", "--", "built/ctl").stderr
        assert "clBuildProgram" in self("built/reader", "trace", 0).stdout
        done = self("hetrace", "record", "--tools", "built/libbuffer.so", "--", "./saxpy")
        assert "103 operations" in done.stderr

    def traces_through_lttng(self):
        self.env["LTTNG_HOME"] = Path.cwd()
        done = self(*AS_USER, "hetrace", "--transport", "lttng", "--", "built/ctl")
        assert "\nstep " in done.stderr and "hetrace:" not in done.stderr


@pytest.fixture(autouse=True)
def kernel_cache(workplace, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "kernels"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("MANPATH", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def test_an_installed_tree_works_in_every_part_after_it_is_moved():
    run("cmake", "--install", BUILD, "--prefix", "/opt/first", env={"DESTDIR": Path.cwd() / "root"})
    moved = Path("root/opt/first").rename("moved").absolute()
    assert [str(path) for path in Path("root").rglob("*")] == ["root/opt"]
    built = {path.relative_to(BUILD) for path in (BUILD / "lib").rglob("*")}
    assert built <= {path.relative_to(moved) for path in moved.rglob("*")}
    for path in moved.rglob("*"):
        if path.is_file() and "doc" not in path.parts:
            assert not re.search(f"{BUILD}/(lib|bin)|/opt/first".encode(), path.read_bytes()), path

    user = User(moved, PYTHONPATH=moved / "share/hetrace/python")
    user.traces_a_program()
    user.annotates_python(sys.executable)
    user.builds_with_pkg_config()
    user.builds_with_cmake()

    plugins = ["--plugin-path", moved / "lib/babeltrace2/plugins"]
    assert "saxpy" in user("babeltrace2", *plugins, "trace", "-c", "sink.hetrace.tally").stdout
    user("hetrace", "record", "-o", "sampled", "--sample", 200, "--", "sleep", 0.3)
    assert "nanosleep" in user("hetrace", "flame", "sampled", "-o", "-").stdout

    user.traces_through_lttng()


def test_the_debian_package_installs_works_and_goes_away():
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    shutil.rmtree("_CPack_Packages")
    (package,) = Path().glob("hetrace_*.deb")
    needs = set(
        re.sub(r" \(.*?\)|\n", "", run("dpkg", "-f", package, "Depends").stdout).split(", ")
    )
    assert needs == {
        *("libc6", "libdw1", "libelf1", "libsqlite3-0", "libzstd1", "libstdc++6"),
        *("libbabeltrace2-0", "liblttng-ust1"),
    }

    # The real dpkg installs it, into layers over the system that only this test sees.
    mounts = ["mount -t tmpfs gone /var/log", "mount -t tmpfs gone /var/cache"]
    for name, folder in ("usr", "/usr"), ("etc", "/etc"), ("dpkg", "/var/lib/dpkg"):
        Path(name).mkdir()
        Path(f"{name}.work").mkdir()
        layers = f"lowerdir={folder},upperdir=$PWD/{name},workdir=$PWD/{name}.work"
        mounts.append(f'mount -t overlay layers -o "{layers}" {folder}')
    user = User("/usr", " && ".join(mounts))
    user("dpkg", "--no-triggers", "--install", package)

    user.traces_a_program()
    user.annotates_python("/usr/bin/python3")
    user.builds_with_pkg_config()
    user.traces_through_lttng()
    assert "saxpy" in user("babeltrace2", "trace", "-c", "sink.hetrace.tally").stdout
    user("zsh", "-fc", "autoload +X _hetrace")
    user("bash", "-c", ". /usr/share/bash-completion/bash_completion; __load_completion hetrace")
    assert user("fish", "-c", "complete -C 'hetrace tal'").stdout.startswith("tally")

    user("dpkg", "--no-triggers", "--purge", "hetrace")
    assert not list(Path("usr").rglob("*hetrace*"))


def snapshot():
    """A repository of the sources as they are now, and its URL."""
    git = ["git", "--git-dir", Path("sources.git").absolute(), "--work-tree", ROOT]
    run("git", "init", "--quiet", "--bare", "sources.git")
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "Sources")
    return f"git+file://{Path.cwd()}/sources.git@{run(*git, 'rev-parse', 'HEAD').stdout.strip()}"


def pip(environment, *arguments, **env):
    if not Path(environment).exists():
        run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = ["--python", f"{environment}/bin/python", "--cache-dir", Path("cache").absolute()]
    command = [BUILD / "deps/pip/bin/pip", *python, *arguments]
    with start(*command, env=env, stderr=subprocess.STDOUT) as process:
        log = process.communicate(timeout=800)[0]
    assert process.returncode == 0, log[-3000:]
    return log


def test_pip_installs_from_git_and_from_a_wheel_with_no_optional_library():
    """One compilation serves all three: it is without pkg-config, and pip keeps its wheel."""
    log = pip(
        *("from-git", "install", "--verbose", "--no-index"),
        *("--find-links", BUILD / "deps/wheels", snapshot()),
        SKBUILD_CMAKE_BUILD_TYPE="None",  # unoptimised, which compiles in a third of the time
        CMAKE_ARGS="-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON",
    )
    left_out = re.findall(r"Left out, since pkg-config does not find ([\w-]+)\S*: \S", log)
    assert set(left_out) >= {"libdw", "sqlite3", "babeltrace2", "lttng-ust"}

    (wheel,) = Path("cache").rglob("hetrace-*.whl")
    version = hetrace("--version").stdout.split()[1]
    assert wheel.name.startswith(f"hetrace-{version}-py3-none-linux_")
    pip("from-wheel", "install", "--no-index", wheel)
    shutil.rmtree("sources.git")
    shutil.rmtree("cache")

    for environment in "from-git", "from-wheel":
        user = User(environment)
        needed = run("readelf", "--dynamic", user.prefix / "bin/hetrace").stdout
        assert set(re.findall(r"NEEDED.*\[(lib\w+)", needed)) - {"libm"} == {"libc"}
        user.traces_a_program()
        user.annotates_python("python")

    user.builds_with_pkg_config()
    user.builds_with_cmake()
    assert "clBuildProgram" in user("hetrace", "print", "trace").stdout
    assert json.loads(user("hetrace", "validate", "trace", "--format=json").stdout)["schema"] == 1
    user("hetrace", "timeline", "trace", "-o", "trace.json")
    assert "saxpy" in Path("trace.json").read_text()
    assert "without libdw" in user("hetrace", "stacks", "trace", status=2).stderr

    pip("from-wheel", "uninstall", "--yes", "hetrace")
    assert not [path for path in user.prefix.rglob("*hetrace*") if path.is_file()]
