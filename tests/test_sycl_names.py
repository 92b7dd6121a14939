"""SYCL kernels are shown under the names that they have in their source."""

from collections import Counter
from pathlib import Path

import pytest

from harness import BIN, hetrace, record
from rpd import query

# What Intel's DPC++ 2025.3 called the kernels of two programs, and what those call them.
NAMES = {
    ("_ZTSZ4mainE4bump"): "main::bump",
    ("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIZ4mainE4bumpEE"): "main::bump",
    ("_ZTSN7physics5ScaleE"): "physics::Scale",
    (
        "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EN7physics5ScaleEEE"
    ): "physics::Scale",
    (
        "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIN7physics4stepIfLi3EEEEE"
    ): "physics::step<float, 3>",
    ("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_E5inner"): "main::inner",
    ("_ZTSZ4mainEUlN4sycl3_V12idILi1EEEE2_"): "main::{lambda(sycl::id<1>)#4}",
    (
        "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZ4mainEUlNS0_2idILi1EE"
        "EE2_EE"
    ): "main::{lambda(sycl::id<1>)#4}",
    (
        "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZN7physics4axpyIiEENS0"
        "_5eventERNS0_5queueEPT_mEUlNS0_2idILi1EEEE_EE"
    ): "physics::axpy<int>(sycl::queue&, int*, unsigned long)::{lambda(sycl::id<1>)#1}",
    (
        "_ZTSN4sycl3_V16detail24RoundedRangeKernelWithKHINS0_4itemILi1ELb1EEELi1EZZ4mainENKUlRNS0"
        "_7handlerEE1_clES6_EUlS4_NS0_14kernel_handlerEE_EE"
    ): "main::{lambda(sycl::handler&)#3}::{lambda(sycl::item<1, true>, sycl::kernel_handler)#1}",
    (
        "_ZTSN4sycl3_V16detail9reduction7MainKrnIZZ4mainENKUlRNS0_7handlerEE2_clES5_E5totalLNS2_8"
        "strategyE1EJPiEEE"
    ): "main::total",
    (
        "_ZTSZZN4sycl3_V16detail16NDRangeReductionILNS1_9reduction8strategyE1EE3runINS1_9auto_nam"
        "eELi1ENS0_3ext6oneapi12experimental10propertiesINSA_6detail20properties_type_listIJEEEEE"
        "ZNS1_22reduction_parallel_forIS7_LS4_0ELi1ESF_JNS1_14reduction_implIiSt4plusIvELi0ELm1EL"
        "b0EPiEEZZ4mainENKUlRNS0_7handlerEE3_clESN_EUlNS0_2idILi1EEERT_E_EEEvSN_NS0_5rangeIXT1_EE"
        "ET2_DpT3_EUlSR_DpRT0_E_SL_EEvSN_NS0_8nd_rangeIXT0_EEERT1_RT3_RSW_ENKUlSR_E_clISK_EEDaSR_"
        "EUlNS0_7nd_itemILi1EEEE_"
    ): "main::{lambda(sycl::handler&)#5}::{lambda(sycl::id<1>, auto:1&)#1} (reduction)",
    (
        "_ZTSZZN4sycl3_V16detail15reduCGFuncMultiINS1_9auto_nameEZZ3twoRNS0_5queueEPiENKUlRT_E_cl"
        "INS0_7handlerEEEDaS8_EUlNS0_7nd_itemILi1EEES8_RT0_E_Li1ENS0_3ext6oneapi12experimental10p"
        "ropertiesINSJ_6detail20properties_type_listIJEEEEEJNS1_14reduction_implIiSt4plusIvELi0EL"
        "m1ELb0ES6_EESS_EJLm0ELm1EEEEvRSB_SE_RKNS0_8nd_rangeIXT1_EEET2_RSt5tupleIJDpT3_EESt16inte"
        "ger_sequenceImJXspT4_EEEENKUlS7_SE_E_clINS1_14KernelOneWGTagENS1_5tupleIJS6_S6_EEEEEDaS7"
        "_SE_EUlSD_E_"
    ): (
        "two(sycl::queue&, int*)::{lambda(auto:1&)#1}::"
        "{lambda(sycl::nd_item<1>, auto:1&, auto:2&)#1} (reduction)"
    ),
    "_ZN21__sycl_kernel_physics4iotaEPi": "physics::iota(int*)",
}


def record_kernels(names):
    env = {"ZE_ENABLE_ALT_DRIVERS": BIN / "libze_stand_in.so"}
    return record(BIN / "ze_intel", "named", *names, env=env)


def test_every_reader_leaves_out_the_wrappers_and_joins_a_kernels_forms():
    trace, expected = record_kernels(NAMES), Counter(NAMES.values())
    assert trace.calls("device") == expected
    assert Counter(e["name"] for e in trace.events(kind="device")) == expected
    hetrace("export", "trace", "-o", "run.rpd")
    assert Counter(row[0] for row in query("run.rpd", "select description from op")) == expected
    hetrace("timeline", "trace", "-o", "run.json")
    hetrace("flame", "trace", "-o", "run.svg")
    for text in (Path(file).read_text() for file in ("run.json", "run.svg")):
        assert "physics::Scale" in text
        assert "typeinfo" not in text and "sycl::detail" not in text


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("_ZTSN4sycl3_V16detail18RoundedRangeKernelE", "sycl::detail::RoundedRangeKernel"),
        ("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIJEEE", "sycl::detail::__pf_kernel_wrapper<>"),
        ("_ZTS", "_ZTS"),
    ],
)
def test_a_name_that_only_looks_like_a_wrappers_is_kept(name, shown):
    assert record_kernels([name]).calls("device") == {shown: 1}
