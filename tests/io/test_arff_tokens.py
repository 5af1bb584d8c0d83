from pathlib import Path

import attrsel


def test_read_arff_accepts_tabs_ranges_comments_and_quotes():
    Path("t.arff").write_text(
        "@relation t\n@attribute\tn\tINTEGER [0,9]\n@attribute größe { a, b } % a comment\n"
        "@attribute c {'yes', 'no'}\n@data\n1,a,yes,\n2\tb\t'no'\n",
        encoding="utf-8",
    )
    columns = attrsel.read_table("t.arff").to_dict("list")
    assert columns == {"n": [1, 2], "größe": ["a", "b"], "c": ["yes", "no"]}
