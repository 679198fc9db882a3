from tests.compatibility import public

RECORDED = set(public.RECORD.read_text("utf-8").splitlines())


def test_nothing_that_is_promised_has_gone_or_changed():
    assert RECORDED - set(public.lines()) == set()


def test_nothing_has_become_public_unseen():
    assert set(public.lines()) - RECORDED == set(), "if so meant, run tests/compatibility/public.py"


def test_each_member_that_is_listed_is_recorded():
    for kind, listed in (public.ONLY | public.REACHED).items():
        for member in listed.split():
            assert any(f"{kind.__name__}.{member}" in line for line in RECORDED), (kind, member)
