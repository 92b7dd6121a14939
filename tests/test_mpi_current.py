"""Today's MPIs: the standard ABI, sessions, and every name that their libraries export."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import test_mpi
import test_validate_mpi
from advising import Advice
from current_mpis import INTEL, LAUNCHERS, MPICH, OPEN_MPI
from harness import (
    BIN,
    HETRACE,
    LIMIT,
    MPIRUN,
    ROOT,
    Trace,
    hetrace,
    record,
    run,
)
from test_validate_mpi import drawn, marked, verdict
from viewer import Timeline

sys.path.insert(0, str(ROOT / "tools"))
from apigen.notes import Globs
from apigen.plan import plan_api
from apigen.tables import symbols_of

on_the_standard_abi = pytest.mark.parametrize("runtime", ["standard", "intel"])


@pytest.fixture
def standard(runtime, monkeypatch):
    """The name under which the older MPIs' tests run their programs on the standard ABI."""
    monkeypatch.setitem(MPIRUN, "standard", LAUNCHERS[runtime])
    return "standard"


@pytest.fixture
def no_cross_check(workplace):
    yield
    shutil.rmtree("trace")


def libraries(trace):
    return {f["path"] for f in trace.fields("runtime", "instant") if f["api"] == "mpi"}


def explain():
    return json.loads(hetrace("explain", "trace", "--format", "json", status=1).stdout)["findings"]


@on_the_standard_abi
def test_the_standard_abi_has_calls_ranks_and_bytes(standard, runtime):
    test_mpi.test_a_job_gives_one_trace(standard, "inside")
    home = INTEL if runtime == "intel" else MPICH
    (library,) = libraries(Trace())
    assert (home / "lib/libmpi_abi.so.1").samefile(library)


@pytest.mark.parametrize("runtime", ["standard"])
@pytest.mark.parametrize(
    "check",
    [
        test_mpi.test_arguments_and_wildcards_show_by_name,
        test_mpi.test_collectives_count_each_ranks_share,
        lambda mpi: test_mpi.test_the_runtimes_own_calls_are_not_the_programs(mpi, ""),
        lambda mpi: test_validate_mpi.test_the_right_twins_draw_nothing(
            mpi, (3, "mistakes", "all")
        ),
        lambda mpi: test_validate_mpi.test_an_abort_gives_its_cause_alone(mpi, "truncated"),
    ],
    ids=["names", "collectives", "others", "right", "truncated"],
)
def test_the_standard_abi_passes_the_tests_of_the_others(standard, check, no_cross_check):
    check(standard)


# MPICH 5 would end this job in MPI_Finalize, before every rank had come there.
@pytest.mark.parametrize("runtime", ["intel"])
def test_each_mistake_is_found_on_the_standard_abi(standard, no_cross_check):
    test_validate_mpi.test_each_mistake_is_found_at_its_line(standard, "default")


def test_a_failed_call_is_reported_by_its_error_class(no_cross_check):
    """MPICH's codes say more than the class, and so have no names of their own."""
    record(*LAUNCHERS["standard"], "-n", 2, BIN / "mpi_standard", "others")
    said = hetrace("validate", "trace", status=None).stdout
    assert "MPI_Ssend failed with MPI_ERR_RANK (code " in said


def test_a_status_is_read_as_each_implementation_of_the_standard_abi_lays_it_out():
    trace = record(BIN / "mpi_cancels")
    layout = {"cancelled": 12, "low": 16, "high": 20, "high_shift": 0}
    assert trace.fields("status_layout", "instant") == [layout]
    assert trace.column("bytes")["MPI_Recv"] == 21
    document = verdict()
    assert (document["findings"], document["stood_down"]) == ([], [])


def test_messages_on_the_standard_abi_have_arrows(no_cross_check):
    trace = record(*LAUNCHERS["standard"], "-n", 2, BIN / "mpi_standard", "ring")
    timeline = Timeline(trace, "pftrace")
    assert len(timeline.arrows()) == 20 and timeline.stderr == ""
    assert {(m["tag"], m["bytes"]) for m in timeline.arguments("message")} == {("7", "800")}


def test_messages_on_the_standard_abi_are_paired_for_advice(no_cross_check):
    record(*LAUNCHERS["standard"], "-n", 2, BIN / "waste_mpi_standard", "small-transfers")
    advice = Advice("--all")
    assert "small-transfers" in advice.rules and not advice.stood_down


def test_a_shared_tally_can_use_the_standard_abi():
    record(BIN / "mpi_calls_namesake")
    env = {"HETRACE_MPI_LIBRARY": MPICH / "lib/libmpi_abi.so.1"}
    together = run(*LAUNCHERS["standard"], "-n", 2, HETRACE, "tally", "trace", env=env)
    assert (together.stdout, together.stderr) == (hetrace("tally", "trace").stdout, "")


def sessions(runtime, ranks, *arguments):
    built = "mpich5" if runtime == "intel" else runtime
    return [*LAUNCHERS[runtime], "-n", ranks, BIN / f"mpi_sessions_{built}", *arguments]


@pytest.mark.parametrize("runtime", LAUNCHERS)
def test_sessions_alone_have_ranks_bytes_and_every_rule(runtime, no_cross_check):
    trace = record(*sessions(runtime, 3, "one", "wrong")).assert_whole()
    worlds = {(e["rank"], e["fields"]["rank"]) for e in trace.events("world", "instant")}
    assert worlds == {(0, 0), (1, 1), (2, 2)}
    assert test_mpi.bytes_by_rank(trace)["MPI_Sendrecv"] == [92, 84, 88]
    assert trace.calls()["MPI_Group_from_session_pset"] == 3
    document = verdict()
    assert (drawn(document), document["stood_down"]) == (marked("sessions.c", "one"), [])


@pytest.mark.parametrize("runtime", ["mpich5", "openmpi5"])
def test_a_message_that_a_session_never_reads_is_found(runtime, no_cross_check):
    """MPICH 5 ends the job at the receiver's MPI_Comm_free, and Open MPI lets it finish."""
    record(*LIMIT, *sessions(runtime, 3, "unread"), status=None)
    document = verdict()
    assert drawn(document) == marked("sessions.c", "unread")
    (lost,) = (f for f in document["findings"] if f["rule"] == "mpi-unmatched-message")
    assert (lost["rank"], lost["ranks"]) == (2, [1, 2])


@pytest.mark.parametrize("runtime", ["standard", "openmpi5"])
def test_sessions_may_overlap_each_other_and_outlive_mpi_finalize(runtime):
    trace = record(*sessions(runtime, 2, "overlapping", "right")).assert_whole()
    assert len({fields["id"] for fields in trace.fields("communicator", "instant")}) == 4
    document = verdict()
    assert (document["findings"], document["stood_down"]) == ([], [])


def test_a_session_ends_in_a_trace_of_format_1_too():
    """That format gives MPI_Session_finalize no role."""
    metadata = record(*sessions("mpich5", 2, "overlapping", "right")).host / "metadata"
    pattern = r'(name = "mpi:MPI_Session_finalize_entry";[^{]*?)&?mpi=finalize'
    text, count = re.subn(pattern, r"\1", metadata.read_text())
    metadata.write_text(text)
    assert (count > 0, verdict()["findings"]) == (True, [])


def test_a_session_must_be_finalized(no_cross_check):
    record(*sessions("mpich5", 1, "unfinalized"), status=None)
    (finding,) = (f for f in verdict()["findings"] if f["severity"] == "error")
    assert (finding["rule"], finding["call"]) == ("mpi-missing-finalize", "MPI_Session_init")
    assert "without calling MPI_Session_finalize" in finding["message"]


@pytest.mark.parametrize(
    ("runtime", "scenario", "rule", "words"),
    [
        ("standard", "cycle", "deadlock", "rank 1 -> rank 2 -> rank 1"),
        ("mpich5", "absent", "missing-participant", "rank 2 never arrived"),
    ],
)
def test_a_hang_in_a_session_is_explained(runtime, scenario, rule, words, no_cross_check):
    record(*sessions(runtime, 3, scenario), options=["--hang-timeout", "1"], status=124)
    (finding,) = (each for each in explain() if each["rule"] != "killed")
    assert finding["rule"] == rule and words in finding["message"]
    assert "a communicator from MPI_Comm_create_from_group" in finding["details"][-1]["text"]


@pytest.mark.parametrize("runtime", ["standard", "intel", "openmpi5"])
def test_the_rank_that_ends_a_job_of_sessions_is_named(runtime, no_cross_check):
    record(*LIMIT, *sessions(runtime, 3, "aborts"), status=None)
    assert "rank 2 failed first: it met a fatal MPI error" in explain()[0]["message"]
    assert [finding["rule"] for finding in verdict()["findings"]] == ["mpi-invalid-argument"]


@pytest.mark.parametrize(("runtime", "descriptors"), [("mpich5", "gfortran"), ("intel", "")])
def test_fortran_is_recorded_under_each_spelling(runtime, descriptors):
    trace = record(*LAUNCHERS[runtime], "-n", 2, BIN / "mpi_spellings", descriptors).assert_whole()
    assert trace.stdout.split() == ["2", "4", "6", "42"]
    send = "MPI_Send_c" if descriptors else "MPI_Send"
    both = "Init Comm_rank Comm_size Type_size_c Barrier Finalize"
    assert trace.calls(api="mpi") == {
        **{f"MPI_{name}": 2 for name in both.split()},
        **dict.fromkeys([send, "MPI_Recv", "MPI_Get_count_c"], 1),
    }
    assert trace.column("bytes")[send] == trace.column("bytes")["MPI_Recv"] == 24
    assert trace.fields("MPI_Get_count_c", "exit")[0]["count"] == 6


def test_a_c_function_with_a_fortran_name_is_left_alone():
    assert record(BIN / "mpi_calls_namesake").calls() == {"MPI_Initialized": 1}


def test_an_extension_that_does_work_is_named_in_a_warning():
    trace = record(*LAUNCHERS["mpich5"], "-n", 2, BIN / "mpi_extension")
    assert trace.stderr.endswith("not traced: MPIX_Type_iov_len\n")
    assert trace.stderr.count("\n") == 1


# Beside the notes' `left_out`, what is not traced, in lower case and without a profiling `p`. A
# call of any of these would draw a warning.
NOT_TRACED = {
    "an extension": "mpix_* mpi_delete_error_{class,code,string}_f08_",
    "a marker of Intel's Fortran modules": """mpi_{base,constants,sizeofs}
        mpi_c_interface* mpi_f08{,_callbacks,_compile_constants,_link_constants,_types}""",
    "a name that Open MPI's modules never lead to": """mpi_*_f mpi_*_f08 mpi_*_f90{,_,__}
        mpi_ineighbor_alltoallv_init_f08_""",
}
SYSTEM = Path(run("pkg-config", "--variable=libdir", "mpich").stdout.strip())
HOMES = [SYSTEM, MPICH / "lib", OPEN_MPI / "lib", INTEL / "lib"]


@pytest.fixture(scope="module")
def units():
    return plan_api(ROOT / "api/mpi")


def test_every_function_that_the_libraries_export_is_traced_or_known(units):
    traced = {symbol.name for symbol in symbols_of(units)}
    known = Globs(" ".join(NOT_TRACED.values()))
    internal, names, left_out = (
        Globs(units[0].setting(key)) for key in ("internal", "names", "left_out")
    )
    assert [name for name in traced if name in left_out] == []
    for home in HOMES:
        files = [path for path in home.glob("libmpi*.so.*") if re.search(r"so\.\d+$", path.name)]
        listed = run("nm", "-D", "-A", "--defined-only", *(path.name for path in files), cwd=home)
        found = re.findall(r"(?im)^(.+):\w+ [TW] ((?:p?mpix?_|pmpir_)\w+)", listed.stdout)
        assert len(found) > 5000, home
        assert {file for file, name in found if name in traced and file not in internal} == set()
        missed = {name for _, name in found if name not in left_out} - traced
        assert [name for name in missed if name not in names] == []
        assert {n for n in missed if re.sub("^pmpir?", "mpi", n.lower()) not in known} == set()


def test_each_library_that_doctor_looks_for_counts_as_the_runtimes_own(units):
    for unit in units:
        internal = Globs(unit.setting("internal"))
        assert [name for name in unit.setting("probe").split() if name not in internal] == []


def test_doctor_and_a_shared_tally_find_crays_library():
    """Cray's is MPICH under a name of its own, and there is no other on such a machine."""
    record(BIN / "mpi_calls_namesake")
    Path("lib").mkdir()
    for name in ("libmpi.so.12", "libmpich.so.12"):
        Path("lib", name).write_text("not a library")
    Path("lib/libmpi_amd.so.12").symlink_to(SYSTEM / "libmpich.so.12")
    cray = ["env", f"LD_LIBRARY_PATH={Path('lib').resolve()}"]
    assert "lib/libmpi_amd.so.12" in run(*cray, HETRACE, "doctor").stdout
    together = run(*MPIRUN["mpich"], "-n", 2, *cray, HETRACE, "tally", "trace")
    assert (together.stdout, together.stderr) == (hetrace("tally", "trace").stdout, "")
