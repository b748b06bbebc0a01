"""`cropdeck clean`."""

import cropdeck


def test_a_preview_says_what_the_real_run_then_does(cli, sample):
    line = "clean walkers.mp4 --labels labels --skip gaps,link --skip split"
    preview = cli(f"{line} --preview")
    assert not list(sample.glob("*.cropdeck"))
    done = cli(line)
    *fixes, questions, outlook = done.out.splitlines()
    assert (done.code, fixes) == (0, preview.out.splitlines()[:-2])
    assert not [fix for fix in fixes if fix.startswith("0 ") or "filled in" in fix]
    assert preview.out.endswith(f"nothing was changed.\n{outlook}\n")
    with cropdeck.open(sample / "walkers.mp4") as project:
        assert questions == f"{len(project.suspects)} questions left."
        assert f"would put right about {project.suspects.attrs['next_ten']:.0%} of the dataset" in outlook
        assert 907 - len(project.boxes) == sum(int(fix.split()[0]) for fix in fixes if fix.endswith("rejected")) > 0
        assert project.undo() == "Clean up"


def test_an_unknown_fix_is_refused_before_anything_is_opened(cli, sample):
    refused = cli("clean walkers.mp4 --labels labels --skip all")
    assert (refused.code, list(sample.glob("*.cropdeck"))) == (1, [])
    assert "The fixes are link, doubles" in refused.err
