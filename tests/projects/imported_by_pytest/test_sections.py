import iniconfig


def test_order():
    config = iniconfig.IniConfig("x", data="[b]\n[a]\n")
    assert [section.name for section in config] == ["b", "a"]
