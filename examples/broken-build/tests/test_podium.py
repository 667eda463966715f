from podium import podium


def test_the_three_fastest_are_placed():
    assert podium({"red": 12.5, "blue": 11.0, "green": 14.0, "gold": 12.0}) == ["1st blue", "2nd gold", "3rd red"]


def test_a_race_that_nobody_ran_has_no_places():
    assert podium({}) == []
