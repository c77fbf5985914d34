import devices
import torch


def test_the_table_counts_each_outcome_and_says_when_no_gpu_was_used(tmp_path):
    (report := tmp_path / "tests.xml").write_text(
        """<testsuites><testsuite>
        <testcase classname="a" name="one"/>
        <testcase classname="a" name="two"><skipped/></testcase>
        <testcase classname="a" name="three"><system-out/></testcase>
        <testcase classname="b" name="four"><failure/></testcase>
        <testcase classname="" name="c"><error/></testcase>
        </testsuite></testsuites>"""
    )
    expected = {"a": "2 passed, 1 skipped", "b": "1 failed", "c": "1 failed"}
    assert dict(devices.outcomes_by_file(report)) == expected
    assert dict(devices.machine(torch.device("cpu")))["Device"] == "cpu: no GPU was used"
