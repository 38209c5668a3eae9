"""sql/limits/: orderings among a probe's cases."""

from given_rows import expect, row, run, table


def pairs(cases, is_strict=False):
    cases = table(cases, ordering=0, computation=1, run=1, peers="all", is_strict=is_strict)
    cases |= {"case_key": cases["case_name"], "sample_id": list(range(len(cases["case_name"])))}
    values = {name: cases.pop(name) for name in ("run", "value")}
    keys = {name: cases[name] for name in ("computation", "sample_id")}
    return run(
        "limits/ordered_pairs", ordered_cases={"slack": [0] * len(values["run"])} | cases, sample_values=keys | values
    )


def test_each_case_is_compared_with_the_highest_of_the_step_below():
    rows = pairs("""
        case_name  | step | value
        near_a     | 0    | 10
        near_b     | 0    | 30
        mid_a      | 1    | 20
        mid_b      | 1    | 40
        far        | 3    | 50
        """)
    expect(
        rows,
        """
        pair | lower_case | lower | higher_case | higher | is_broken | sample_ids
        1    | near_b     | 30    | mid_a       | 20     | true      | [1, 2]
        2    | near_b     | 30    | mid_b       | 40     | false     | [1, 3]
        3    | mid_b      | 40    | far         | 50     | false     | [3, 4]
        """,
    )


def test_a_repeated_case_stands_by_its_median():
    rows = pairs("""
        case_name | step | value
        near      | 0    | 10
        near      | 0    | 12
        near      | 0    | 500
        far       | 1    | 20
        """)
    expect(rows, "lower | higher | is_broken \n 12 | 20 | false")
    assert sorted(rows[0]["sample_ids"]) == [0, 1, 2, 3]


def test_a_tie_breaks_only_a_strict_ordering():
    tie = """
        case_name | step | value
        near      | 0    | 10
        far       | 1    | 10
        """
    expect(pairs(tie), "is_broken \n false")
    expect(pairs(tie, is_strict=True), "is_broken \n true")


def test_a_case_is_compared_neither_with_other_peers_nor_with_itself():
    rows = pairs("""
        case_name | peers | step | value
        near      | small | 0    | 10
        far       | large | 1    | 5
        both      | other | 0    | 7
        both      | other | 1    | 7
        """)
    assert rows == []


def test_an_ordering_shows_its_first_broken_pair_or_else_its_closest():
    rows = run(
        "limits/ordering_observations",
        ordered_pairs=table(
            """
            run | pair | lower_case | lower | higher_case | higher | allowed | is_broken | sample_ids
            1   | 1    | a          | 10    | b           | 90     | 10      | false     | [0, 1]
            1   | 2    | b          | 90    | c           | 80     | 90      | true      | [1, 2]
            1   | 3    | c          | 80    | d           | 20     | 80      | true      | [2, 3]
            2   | 1    | a          | 10    | b           | 50     | 10      | false     | [4, 5]
            2   | 2    | b          | 50    | c           | 60     | 50      | false     | [5, 6]
            """,
            ordering=0,
            computation=1,
        ),
        ordered_cases=table("sample_id \n 0 \n 1", ordering=0, computation=1, rule="hops", is_strict=False),
        computations=row(computation=1, metric="latency", unit="ns", factor=10, is_reported=True),
        runs="""
            run | run_id
            1   | broken
            2   | fine
            """,
    )
    expect(
        rows,
        """
        run_id | expectation     | worst | bound | allowed | kernel | bad_samples | details.names
        broken | 'ordering hops' | 8     | 9     | 9       | c      | 3           | [[b, c], [c, d]]
        fine   | 'ordering hops' | 6     | 5     | 5       | c      | 0           | null
        """,
    )
