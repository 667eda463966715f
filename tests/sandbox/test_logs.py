from replan.sandbox.logs import Ends


def test_dropping_the_start_of_one_secret_does_not_split_another():
    whole, begun = b"alpha-0123", b"0123-omega"
    ends = Ends(start=len(b"log alpha-0123-om"), end=4)
    ends.add(b"log alpha-0123-omega and much more")
    assert ends.kept([whole, begun]).startswith(b"log alpha-0123\n[...")
