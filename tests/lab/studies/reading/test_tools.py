"""Results as tools write them. Each file is made here, in the tool's layout."""

import json

import numpy as np
import pandas as pd
import pytest
from tests.lab.studies.reading.schemas import CELLS, check, levels, read, said, table, value

from wwblab.studies.reading.formats.frames import sheet_from_frame
from wwblab.studies.reading.results import read_results
from wwblab.studies.reading.stated import Stated


def records(make, repeats=1):
    return table(None, make, repeats)[1:]


def test_optuna(write):
    header = "number,value,datetime_start,duration,params_a,params_b,user_attrs_epochs,state"
    row = "{i},{y},2024-03-01 10:00:0{i}.5,0 days 00:00:0{i}.25,{a},{b},1{r},COMPLETE"
    rest = ["8,0.1,2024-03-01 10:01:00.5,,1,1,3,PRUNED", "9,,,,0,1,,WAITING"]
    schema = read(write([*table(header, row, 2), *rest]), "value")
    check(schema, "params_a", "params_b", 8)
    assert "state PRUNED): row 10" in said(schema)


def test_ray_tune(write):
    header = "y,done,training_iteration,trial_id,date,time_total_s,pid,hostname,config/a,config/b"
    row = "{y},False,10,e1f_0000{i},2024-03-01_10-00-0{i},1.{i}3,71{a}{r},node{r},{a},{b}"
    check(read(write(table(header, row, 2))), "config/a", "config/b", 8)


def test_rays_status_table(write):
    rule = "+------------+------------+-----+-----+-----+--------+------+"
    header = "| Trial name | status | loc | a | b | iter | y |"
    row = "| t_0000{i} | TERMINATED | 10.0.0.1:40{i} | {a} | {b} | 5 | {y} |"
    rows = [*table(header, row)[1:], "| t_00004 | ERROR | 10.0.0.1:404 | 1 | 1 | 2 | 0.5 |"]
    check(read(write(["== Status ==", "Number of trials: 5/5", rule, header, rule, *rows, rule])))


def test_weights_and_biases(write):
    header = (
        '"Name","State","Notes","User","Tags","Created","Runtime","Sweep","a","b","seed",'
        '"epoch","train/loss","y"'
    )
    row = (
        '"calm-sweep-{i}","finished","-","","","2024-03-01T10:00:0{i}.000Z","3{i}","x1",'
        '"{a}","{b}","4{r}","10","0.{i}31","{y}"'
    )
    crashed = (
        '"odd-sweep-9","crashed","-","","","2024-03-01T11:00:00.000Z","3","x1","1","1",'
        '"40","2","0.9","1"'
    )
    check(read(write([*table(header, row, 2), crashed])), runs=8, blocks=["seed"])


def test_mlflow(write):
    header = (
        "run_id,experiment_id,status,start_time,metrics.y,metrics.loss,params.a,params.b,"
        "params.seed,tags.mlflow.runName"
    )
    row = "9f{i}c,0,FINISHED,2024-03-01 10:00:0{i}+00:00,{y},0.{a}{r},{a},{b},{r},shy-cat-{i}"
    rows = [*table(header, row, 2), "aa1,0,KILLED,2024-03-01 11:00:00+00:00,1,0.5,1,1,0,x"]
    check(read(write(rows)), "params.a", "params.b", 8, ["params.seed"])


def test_mlflows_lists_of_pairs(write):
    def run(a, b, y, i, r):
        pairs = [{"key": "a", "value": str(a)}, {"key": "b", "value": str(b)}]
        data = {"params": pairs, "metrics": [{"key": "y", "value": y, "step": 0}]}
        return {"info": {"run_id": f"r{i}", "status": "FINISHED"}, "data": data}

    schema = read(write(json.dumps({"runs": records(run)}), "runs.json"))
    check(schema, "data.params.a", "data.params.b")


def test_cv_results(write):
    found = {
        "mean_fit_time": np.array([0.01, 0.02, 0.01, 0.02]),
        "param_a": np.ma.array([None, None, 5, 5], dtype=object),
        "param_b": np.ma.array(["gini", "log", "gini", "log"], dtype=object),
        "params": [{"a": (None, 5)[a], "b": ("gini", "log")[b]} for a, b in CELLS],
        **{f"split{k}_test_score": [value(a, b, k - 1) for a, b in CELLS] for k in range(3)},
        "mean_test_score": [value(a, b) for a, b in CELLS],
        "rank_test_score": [3, 4, 1, 2],
    }
    frame, stated = pd.DataFrame(found), Stated({"mean_test_score": None})
    check(read_results(sheet_from_frame(frame), stated).schema, "param_a", "param_b")
    check(read(write(frame.to_csv()), "mean_test_score"), "param_a", "param_b")
    check(read(write(frame.to_json()), "mean_test_score"), "param_a", "param_b")
    check(read(write(frame[["params", "mean_test_score"]].to_csv()), "mean_test_score"))
    splits = [f"split{k}_test_score" for k in range(3)]
    schema = read(write(frame.to_csv()), None, replicates=splits)
    check(schema, "param_a", "param_b", 12, ["split_test_score"])


def hyperfine(a, b, y, program="zip", codes=(0, 0), **_):
    return {
        "command": f"{program} -t {a} -l {b}",
        **{"mean": y, "stddev": 0.1 + a / 7, "median": y, "user": y / 2, "min": y - 1},
        **{"times": [y - 1, y + 1], "exit_codes": list(codes)},
        "parameters": {"a": str(a), "b": str(b)},
    }


def test_hyperfine(write):
    results = [*records(hyperfine), hyperfine(1, 1, 0.01, codes=(0, None))]
    path = write(json.dumps({"results": results}, indent=1), "out.json")
    check(read(path, "mean"))
    check(read(path, "mean", factors=["a", "b"]))
    check(read(path, "times"), runs=8)
    assert "row 5" in said(read(path, "mean"))
    results += [hyperfine(a, b, 3.0, "xz") for a, b in CELLS]
    schema = read(write(json.dumps({"results": results}), "out.json"), "mean")
    assert levels(schema)["command"] == ("xz -t -l", "zip -t -l")


def test_hyperfines_tables(write):
    header, row = "command,mean,stddev,parameter_a,parameter_b", "zip {a} {b},{y},0.{i}1,{a},{b}"
    check(read(write(table(header, row)), "mean"), "parameter_a", "parameter_b")
    header = "| Command | Mean [ms] | Min [ms] | Relative |\n|:---|---:|---:|---:|"
    row = "| `zip --a {a} --b={b}` | {y} \xb1 0.4 | {y} | 1.{i}2 \xb1 0.03 |"
    check(read(write(table(header, row)), "Mean"))


def test_pytest_benchmark(write):
    def benchmark(a, b, y, i, r):
        return {
            **{"group": None, "name": f"test_it[{a}-{b}]", "param": f"{a}-{b}"},
            **{"params": {"a": a, "b": b}, "options": {"warmup": False, "min_rounds": 5}},
            "stats": {"min": y - 1, "mean": y, "rounds": 5 + a, "outliers": f"{a};{b}"},
        }

    document = {"machine_info": {"cpu": {"flags": ["a"]}}, "benchmarks": records(benchmark)}
    check(read(write(json.dumps(document), "b.json"), "mean"), "params.a", "params.b")
    header = (
        "---- benchmark: 4 tests ----\nName (time in us)     Min        Mean      Rounds\n"
        + "-" * 40
    )
    row = "test_it[{a}-{b}]     9.{i}000 (1.0)     {y} (1.0{i})     1{i}7"
    check(
        read(write([*table(header, row), "-" * 40]), "Mean"),
        *(f"Name (time in us)[{k}]" for k in (1, 2)),
    )


def test_two_benchmarks_are_not_repeats_of_each_other(write):
    path = write(table("Benchmark,Score,Param: a,Param: b", "P.m{r},{y},{a},{b}", 2))
    assert read(path, "Score").space.names == ["Benchmark", "Param: a", "Param: b"]
    check(read(path, "Score", where=["Benchmark=P.m1"]), "Param: a", "Param: b")


def test_google_benchmark(write):
    def run(a, b, y, i, r):
        name = f"BM_Sum/a:{a}/b:{b}"
        return {
            **{"name": name + ("_mean" if r == 2 else ""), "per_family_instance_index": 2 * a + b},
            **{"run_name": name, "run_type": "aggregate" if r == 2 else "iteration"},
            **{"repetition_index": r, "iterations": 1000 + 77 * a + 13 * b},
            **{"real_time": y * (1000, 1)[a], "time_unit": ("ns", "us")[a]},
        }

    document = {"context": {"caches": [{"level": 1}]}, "benchmarks": records(run, 3)}
    schema = read(write(json.dumps(document), "g.json"), "real_time")
    check(schema, runs=8, blocks=["repetition_index"], scale=1000)
    header = (
        f"Run on (2 X 2400 MHz CPU s)\n{'-' * 50}\n"
        f"Benchmark      Time      CPU   Iterations\n{'-' * 50}"
    )
    row = "BM_Copy/{a}/6{b}     {y} ns     {y} ns     2{i}031"
    check(read(write(table(header, row)), "Time"), "Benchmark[1]", "Benchmark[2]")


def test_benchmark_dot_net(write):
    header = (
        "```\nBenchmarkDotNet v0.13\n```\n| Method | b | Mean | Error | Ratio | Gen0 | "
        "Allocated |\n|--- |--- |---:|---:|---:|---:|---:|"
    )
    row = "| **M{a}** | **{b}** | **{y} \u03bcs** | **0.{i} \u03bcs** | 1.{a}0 | {a}.25 | {a}4 B |"
    check(read(write(table(header, row)), "Mean"), "Method")


@pytest.mark.parametrize(
    ("header", "row", "blocks"),
    [
        (
            "StdOrder\tRunOrder\tCenterPt\tBlocks\ta\tb\ty",
            "{i}\t{i}\t1\t{r}\t{a}\t{b}\t{y}",
            ["Blocks"],
        ),
        ("C1\tC2\tC3\na\tb\ty", "{a}\t{b}\t{y}", []),
        ("Pattern,Whole Plots,a,b,y", "{a}{b},{r},{a},{b},{y}", ["Whole Plots"]),
        ('"","Block.no","a","b","y"', '"{i}",".{r}","{a}","{b}",{y}', ["Block.no"]),
        ("# A tibble: 8 x 3\n  a b y\n  <dbl> <dbl> <dbl>", "{i} {a} {b} {y}", []),
        ("Std,Run,Factor 1,Factor 2,Response 1\n,,a,b,y", "{i},{i},{a},{b},{y}", []),
    ],
    ids=["Minitab", "a worksheet", "JMP", "R", "a tibble", "Design-Expert"],
)
def test_statistics_packages(write, header, row, blocks):
    check(read(write(table(header, row, 2))), runs=8, blocks=blocks)


def test_a_grouped_data_frame(write):
    frame = pd.DataFrame([(a, b, value(a, b)) for a, b in CELLS], columns=["a", "b", "y"])
    grouped = frame.groupby(["a", "b"]).agg(["mean", "max"])
    check(read_results(sheet_from_frame(grouped), Stated({"y mean": None})).schema)
    check(read(write(grouped.to_csv()), "mean"))
    check(read(write(frame.set_index(["a", "b"]).to_latex())))


def test_a_setting_beside_a_record_of_settings(write):
    lines = records(lambda a, b, y, **_: json.dumps({"config": {"a": a}, "b": b, "y": y}))
    check(read(write(lines, "runs.jsonl")), "config.a")


def test_the_measurements_of_benchmark_dot_net(write):
    header = "Target,Target_Method,Job_Id,Measurement_IterationMode,Measurement_IterationStage,"
    header += "Measurement_IterationIndex,Measurement_Nanoseconds,Measurement_Value,Params"
    stages = ["Overhead,Actual", "Workload,Warmup", "Workload,Actual", "Workload,Result"]

    def row(a, b, y, i, r):
        measured = y if r % 4 == 3 else 99 + i
        return f"B.M{a},M{a},Default,{stages[r % 4]},{r // 4},{i}000,{measured},[N={b}]"

    schema = read(write(table(header, row, 8)), "Measurement_Value")
    check(schema, "Target_Method", "N", 8)
    assert schema.responses[0].minimize


def test_the_export_script_of_weights_and_biases(write):
    runs = records(
        lambda a, b, y, i, r: {
            "summary": {"_runtime": 30 + i, "_wandb": {"runtime": 30}, "stops": i % 3, "y": y},
            "config": {"a": a, "b": b},
            "name": f"calm-sweep-{i}",
        },
        2,
    )
    check(read(write(pd.DataFrame(runs).to_csv())), "config.a", "config.b", 8)


def test_ax(write):
    header = "trial_index,arm_name,trial_status,generation_node,y,a,b"
    row = "{i},{i}_0,COMPLETED,node{r},{y},{a},{b}"
    check(read(write([*table(header, row, 2), "8,8_0,FAILED,node1,,1,1"])), runs=8)


def test_design_expert_has_a_column_for_the_kind_of_point(write):
    points = [("Factorial", 2 * a - 1, 2 * b - 1) for a, b in CELLS] + [("Center", 0, 0)] * 5
    points += [("Axial", *point) for far in (-1.41, 1.41) for point in [(far, 0), (0, far)]]
    rows = [f"{i},{14 - i},{k},{a},{b},{a - b * b}" for i, (k, a, b) in enumerate(points, 1)]
    assert read(write(["Std,Run,Space Type,A:pH,B:Dose,y", *rows])).space.names == [
        "A:pH",
        "B:Dose",
    ]
