from acme.podium.ranking import ranked


def test_keeps_every_score():
    assert len(ranked([3, 1, 2])) == 3
