from tests.compatibility import public

RECORDED = set(public.RECORD.read_text("utf-8").splitlines())


def test_nothing_that_is_promised_has_gone_or_changed():
    assert RECORDED - set(public.lines()) == set()


def test_nothing_has_become_public_unseen():
    assert set(public.lines()) - RECORDED == set(), "if so meant, run tests/compatibility/public.py"
