"""The files that users give the benchmark: as they really save them, and with faults."""

import pytest

from fp8gemm.bench.__main__ import main
from fp8gemm.bench.files import read_schedules
from fp8gemm.bench.workloads import load_workloads

CASES = "suite,layout,groups,m,n,k\nmine,dense,1,8,64,256\nmine,masked,2,8,64,256\n"
SCHEDULES = '{\n "mid": [{"tile_m": 64}],\n "decode": ["tile_m = 64"],\n "mid": []\n}\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=repr)
def test_how_a_file_is_saved_changes_nothing(tmp_path, encoding, newline):
    (clean := tmp_path / "clean").write_text(CASES)
    untidy = "\n" + CASES.replace(",", " , ").replace("256", "256,") + "\n,,,,,\n"
    (saved := tmp_path / "saved").write_text(untidy, encoding, newline=newline)
    assert load_workloads(saved) == load_workloads(clean)
    assert len(load_workloads(saved)) == 2

    saved.write_text(SCHEDULES, encoding, newline=newline)
    expected = [(2, "mid", [{"tile_m": 64}]), (3, "decode", ["tile_m = 64"]), (4, "mid", [])]
    assert read_schedules(saved) == expected


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("workloads", "", "1: needs the columns"),
        ("workloads", CASES.replace(",", ";"), "1: needs the columns"),
        ("workloads", CASES + "\nmine,dense,1,8,x,256", "5: n is 'x'"),
        ("workloads", CASES + "mine,dense,1,8,64", "4: k is ''"),
        ("workloads", CASES + "mine,dense,1,-8,64,256", "4: m is '-8'"),
        ("workloads", CASES + "mine,masked,0,8,64,256", "4: groups is '0'"),
        ("workloads", CASES + "mine,dense,1,8,1,024,256", "4: has 7 cells"),
        ("workloads", CASES + "mine,sparse,1,8,64,256", "4: mine/1x8x64x256 has the unknown"),
        ("workloads", CASES + '"mine,dense', "4: unexpected end"),
        ("schedules", "", "1: Expecting value"),
        ("schedules", '{\n"mid": []\n"decode": []}', "3: Expecting ','"),
        ("schedules", "\n[]", "2: the file must map"),
        ("schedules", '{"mid": [],\n"decode": {"tile_m": 64}}', "2: the schedules of 'decode'"),
        ("schedules", '{"mid":\n"tile_m = 64"}', "2: the schedules of 'mid'"),
        ("schedules", '{"mid": [\n{},\n64]}', "3: a schedule is a mapping"),
        ("schedules", '{"mid": [],\n"middle": []}', "2: 'middle' matches no suite"),
    ],
)
def test_a_fault_is_reported_with_its_line(tmp_path, capsys, option, text, message):
    (path := tmp_path / "file").write_text(text, "utf-8-sig", newline="\r\n")
    assert main(["--list", f"--{option}", str(path)]) == 2
    assert f"{path}:{message}" in capsys.readouterr().err
