import re
import shutil
from pathlib import Path

import numpy as np
import pinocchio
import pytest
import trimesh
from numpy.testing import assert_allclose

from benchmarks.shapes import Meshes
from controlsvc.collision.probe import Probe
from controlsvc.loading.meshes import MAX_MESH_BYTES
from controlsvc.robot import load_robot, shipped_robots
from tests.cli.shell import controlsvc
from tests.commissioning.shapes import truth

SAMPLE = Path(__file__).parents[2] / "samples" / "robot_shapes_1"
FOREARM = '<cylinder radius="0.02" length="0.3"/>'


@pytest.fixture
def file(tmp_path):
    """The sample, without its shapes."""
    path = shutil.copytree(SAMPLE, tmp_path / "arm" / "urdf") / "robot.toml"
    path.write_text(path.read_text().partition("\n[shapes]")[0])
    return path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def with_mesh(file, name, scale="1 1 1"):
    edit(file.with_name("arm.urdf"), FOREARM, f'<mesh filename="{name}" scale="{scale}"/>')
    return file.parent / name


def verdicts(*arguments):
    pairs = controlsvc("shapes", *arguments, "--json").json["pairs"]
    return {(pair["first"], pair["second"]): pair["verdict"] for pair in pairs}


def assert_encloses(file, fingers=(0.0, 0.0), width=0.0):
    links, urdf = load_robot(file).settings.shapes.links, Meshes(file.with_name("arm.urdf"), 3)
    poses = truth.parts(urdf.model, urdf.geometry, pinocchio.neutral(urdf.model))[1]
    for link, points in truth.parts(urdf.model, urdf.geometry, np.r_[0, 0, 0, fingers])[0]:
        assert truth.left_out(points, links[link], poses[link], width) < truth.TOLERANCE, link


def test_the_sample_loads_and_means_what_it_did():
    robot = load_robot(SAMPLE)
    probe = Probe(robot)
    gaps = dict(zip(probe.pairs, probe.distances([0, 0, 0]), strict=True))
    assert robot.settings.shapes.margin_m == 0.008
    assert gaps == pytest.approx(
        {
            ("base", "hand"): 0.7,
            ("turret", "hand"): np.hypot(0.65, 0.03) - 0.05,
            ("upper", "table"): 0.17,
            ("hand", "table"): 0.8,
        }
    )


def test_primitives_are_enclosed_and_boxes_and_spheres_stay_what_they_are(file):
    words = controlsvc("shapes", file).words
    links = load_robot(file).settings.shapes.links
    assert_encloses(file)
    assert_allclose(links["base"].boxes[0].size, (0.2, 0.1, 0.1), atol=2e-4)
    assert [sphere.radius for sphere in links["turret"].each] == [0.05]
    assert max(capsule.radius for capsule in links["upper"].capsules) < 0.04
    assert re.search(r"turret 1 [012] mm", words)


def test_how_far_shapes_stand_proud_is_measured(file):
    edit(file.with_name("arm.urdf"), FOREARM, '<cylinder radius="0.05" length="0.3"/>')
    found = controlsvc("shapes", file, "--json").json
    capsules = load_robot(file).settings.shapes.links["fore"].capsules
    past_the_end = max(max(c.start[2], c.end[2]) + c.radius for c in capsules) - 0.3
    assert past_the_end > 0.008
    assert past_the_end - 0.005 < found["proud_m"]["fore"] < 0.04


def test_pairs_are_checked_only_if_they_can_meet(file):
    found = verdicts(file)
    assert found["base", "fore"] == found["jaw_a", None] == "checked"
    assert found["base", "upper"] == found["upper", None] == "never"
    assert found["turret", None] == "never"
    links = load_robot(file).settings.shapes.links
    assert (links["base"].ignore, links["turret"].ignore_table) == (("upper",), True)


@pytest.mark.parametrize(("reach", "verdict"), [(2.4, "never"), (2.85, "checked")])
def test_a_pair_that_meets_only_at_a_limit_is_checked(file, reach, verdict):
    edit(file.with_name("arm.urdf"), 'lower="-2.9" upper="2.9"', f'lower="0" upper="{reach}"')
    urdf = Meshes(file.with_name("arm.urdf"), 3)
    pair = [urdf.pairs.index(("turret", "fore"))]
    met = [urdf.within([0, lift, reach], 0.005, pair)[0] for lift in np.linspace(-1.2, 1.2, 50)]
    assert any(met) == (verdict == "checked")
    assert verdicts(file)["turret", "fore"] == verdict


def test_links_that_always_overlap_are_ignored(file):
    edit(file.with_name("arm.urdf"), 'size="0.2 0.1 0.1"', 'size="0.05 0.05 0.31"')
    assert verdicts(file)["base", "upper"] == "always"


def test_sliding_fingers_open_with_the_gripper(file):
    controlsvc("shapes", file)
    links = load_robot(file).settings.shapes.links
    (a,), (b,) = links["jaw_a"].each, links["jaw_b"].each
    assert (a.touch, a.opening, b.opening) == (True, (0, 0.5, 0), (0, -0.5, 0))
    assert_allclose(a.size, (0.02, 0.01, 0.04))
    assert not any(shape.touch for shape in links["fore"].each)
    assert_encloses(file, (0.03, -0.03), width=0.06)


@pytest.mark.parametrize(
    ("name", "old", "new", "travel"),
    [
        ("robot.toml", "max_width_m = 0.06", "max_width_m = 0.02", 0.03),
        ("arm.urdf", 'type="prismatic"', 'type="revolute"', 1.5),
    ],
)
def test_other_fingers_get_a_shape_around_all_their_travel(file, name, old, new, travel):
    edit(file.with_name(name), old, new)
    edit(file.with_name("arm.urdf"), 'upper="0.03"', f'upper="{travel}"')
    controlsvc("shapes", file)
    (shape,) = load_robot(file).settings.shapes.links["jaw_a"].each
    assert (shape.touch, shape.opening) == (True, (0, 0, 0))
    for position in np.linspace(0, travel, 5):
        assert_encloses(file, (position, -position))


@pytest.mark.parametrize("suffix", ["stl", "STL", "obj", "dae"])
def test_a_mirrored_mesh_in_millimetres_is_enclosed(file, suffix):
    bar = trimesh.creation.cylinder(20, segment=[(0, 0, -100), (0, 60, 150)])
    bar.export(with_mesh(file, f"fore arm.{suffix}", "0.001 -0.001 0.001"), suffix.lower())
    controlsvc("shapes", file)
    points = bar.vertices * (0.001, -0.001, 0.001) + (0, 0, 0.15)
    shapes = load_robot(file).settings.shapes.links["fore"]
    assert truth.left_out(points, shapes, np.eye(4)) < truth.TOLERANCE
    assert truth.left_out(points * (1, -1, 1), shapes, np.eye(4)) > 0.03


def test_a_collada_file_is_read_in_its_own_unit(file):
    path = with_mesh(file, "fore.dae")
    text = trimesh.creation.box((4, 4, 30)).export(file_type="dae").decode()
    path.write_text(text.replace("<asset>", '<asset><unit name="centimeter" meter="0.01"/>', 1))
    controlsvc("shapes", file)
    shapes = load_robot(file).settings.shapes.links["fore"]
    assert (
        truth.left_out([[0.02, 0.02, 0.3], [-0.02, 0.02, 0]], shapes, np.eye(4)) < truth.TOLERANCE
    )
    assert truth.left_out([[0, 0, 0.35]], shapes, np.eye(4)) > 0


def test_a_flat_mesh_gets_a_shape(file):
    corners = [(0, 0, 0), (0.1, 0, 0), (0, 0, 0.15)]
    trimesh.Trimesh(corners, [(0, 1, 2)]).export(with_mesh(file, "flat.stl"))
    controlsvc("shapes", file)
    assert_encloses(file)


def test_visuals_serve_only_where_there_is_no_collision_geometry(file):
    big = '<visual><geometry><sphere radius="0.09"/></geometry></visual>'
    edit(file.with_name("arm.urdf"), '<link name="turret">', f'<link name="turret">{big}')
    edit(file.with_name("arm.urdf"), '<link name="hand"/>', f'<link name="hand">{big}</link>')
    controlsvc("shapes", file)
    links = load_robot(file).settings.shapes.links
    assert (links["turret"].spheres[0].radius, links["hand"].spheres[0].radius) == (0.05, 0.09)


def test_a_missing_mesh_is_named_and_a_folder_can_be_given(file, tmp_path):
    with_mesh(file, "package://maker/meshes/fore.stl")
    words = controlsvc("shapes", file, status=2).words
    assert "'package://maker/meshes/fore.stl' of link 'fore'" in words
    assert "--meshes" in words
    (folder := tmp_path / "elsewhere" / "maker" / "meshes").mkdir(parents=True)
    trimesh.creation.box((0.04, 0.04, 0.3)).export(folder / "fore.stl")
    controlsvc("shapes", file, "--meshes", tmp_path / "elsewhere")
    assert load_robot(file).settings.shapes.links["fore"].each


def test_init_says_why_there_are_no_shapes_and_still_writes_the_file(file, tmp_path):
    with_mesh(file, "gone.stl")
    words = controlsvc("init", file.with_name("arm.urdf"), "-o", tmp_path / "new.toml").words
    assert "no collision shapes" in words
    assert "'gone.stl'" in words
    assert load_robot(tmp_path / "new.toml").settings.shapes.links == {}


def test_init_gives_no_table_to_an_arm_whose_base_reaches_below_its_frame(file, tmp_path):
    edit(file.with_name("arm.urdf"), 'size="0.2 0.1 0.1"', 'size="0.2 0.1 0.2"')
    controlsvc("init", file.with_name("arm.urdf"), "-o", tmp_path / "new.toml")
    settings = load_robot(tmp_path / "new.toml").settings
    assert settings.shapes.links
    assert settings.limits.table is None


GOOD = trimesh.creation.box((0.04, 0.04, 0.3)).export(file_type="stl")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.stl", b"", "Cannot read the mesh"),
        ("a.stl", GOOD[:300], "Cannot read the mesh"),
        ("a.stl", GOOD[:96] + b"\xff" * 4 + GOOD[100:], "not a number"),
        ("a.stl", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.dae", b"<COLLADA><", "Cannot read the mesh"),
        ("a.obj", b"v 0 0 0\nf 1 2 3\n", "Cannot read the mesh"),
        ("a.step", GOOD, "Export it as one of .stl"),
        ("a.stl", trimesh.creation.box((40, 40, 300)).export(file_type="stl"), "millimetres"),
        ("a.stl", MAX_MESH_BYTES + 1, "simplify it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_mesh_is_refused_and_the_file_stays(file, name, content, words):
    with with_mesh(file, name).open("wb") as mesh:
        mesh.truncate(content) if isinstance(content, int) else mesh.write(content)
    before = file.read_bytes()
    assert words in controlsvc("shapes", file, status=2).words
    assert file.read_bytes() == before


def test_a_description_without_geometry_is_refused(file):
    edit(file.with_name("arm.urdf"), "collision>", "unknown>")
    assert "No link has a <collision> or a <visual>" in controlsvc("shapes", file, status=2).words


def srdf(path, reason):
    path.parent.mkdir(exist_ok=True)
    entry = f'<disable_collisions link1="fore" link2="base" reason="{reason}"/>'
    path.write_bytes(f'\ufeff<robot name="arm">\r\n{entry}\r\n</robot>'.encode())
    return path


@pytest.mark.parametrize(
    ("place", "reason", "verdict"),
    [
        ("urdf/arm.srdf", "User", "srdf"),
        ("srdf/other.srdf", "Never", "despite_srdf"),
        ("config/arm.srdf", "Default", "despite_srdf"),
        ("elsewhere/arm.srdf", "User", "checked"),
    ],
)
def test_an_srdf_is_found_and_only_a_persons_word_hides_a_collision(file, place, reason, verdict):
    srdf(file.parents[1] / place, reason)
    assert verdicts(file)["base", "fore"] == verdict
    assert ("fore" in load_robot(file).settings.shapes.links["base"].ignore) == (verdict == "srdf")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("</robot>", "", "SRDF"),
        ('link2="base"', "", "lacks link1"),
        ("fore", "leg", "its own SRDF"),
    ],
)
def test_a_bad_srdf_is_refused_if_asked_for_and_else_passed_over(file, old, new, words):
    edit(path := srdf(file.with_name("arm.srdf"), "User"), old, new)
    assert words in controlsvc("shapes", file, "--srdf", path, status=2).words
    assert verdicts(file)["base", "fore"] == "checked"


def test_comments_line_ends_and_hand_written_shapes_are_kept(file):
    shutil.copy(SAMPLE / "robot.toml", file)
    edit(file, "ignore_table = true", "ignore_table = true  # mine")
    before = (file.read_text() + "\n# My payload\n[payload]\nmass_kg = 0.1\n").replace("\n", "\r\n")
    file.write_bytes(before.encode("utf-8-sig"))
    backup = controlsvc("shapes", file, "--json").json["backup"]
    assert Path(backup).read_bytes() == before.encode("utf-8-sig")
    after = file.read_bytes().decode()
    assert after.count("\n") == after.count("\r\n")
    assert all(comment in after for comment in ("# Every key", "# mine", "# My payload"))
    shapes, sample = load_robot(file).settings.shapes, load_robot(SAMPLE).settings.shapes
    assert (shapes.margin_m, shapes.links["hand"].each) == (0.008, sample.links["hand"].each)
    assert_encloses(file)


def test_a_second_run_changes_nothing(file):
    controlsvc("shapes", file)
    before = file.read_bytes()
    assert "has these shapes already" in controlsvc("shapes", file).words
    assert (file.read_bytes(), len(list(file.parent.glob("*.bak")))) == (before, 1)


def test_only_a_dry_run_is_for_a_file_that_is_not_the_users(file):
    before = shipped_robots()["puma560"].read_bytes()
    assert "Work on a copy" in controlsvc("shapes", "puma560", status=2).words
    assert "controlsvc init" in controlsvc("shapes", file.with_name("arm.urdf"), status=2).words
    assert "Nothing was written" in controlsvc("shapes", "puma560", "--dry-run").words
    assert shipped_robots()["puma560"].read_bytes() == before


def test_a_home_that_is_not_clear_is_pointed_out(file):
    edit(file, "home = [0.0, 0.3, 0.9]", "home = [0.0, 1.2, 1.9]")
    assert "is not clear of 'table'" in controlsvc("shapes", file).words


def test_included_arms_get_shapes_and_are_checked_against_each_other(file):
    shutil.copy(SAMPLE / "robot.toml", file)
    edit(file, 'ignore = ["upper"]', 'ignore = ["upper", "fore"]')
    edit(
        file,
        "spheres = [",
        "capsules = [{ start = [0, 0, 0], end = [0, 0, 1], radius = 1 }]\nspheres = [",
    )
    own, both = file.read_bytes(), file.with_name("both.toml")
    groups = (
        f'[groups.{name}]\nrobot = "robot.toml"\nbase.position = [0, {y}, 0]\n'
        for name, y in (("a", 0.3), ("b", -0.3))
    )
    both.write_text('format = 1\nname = "both"\n' + "".join(groups))
    controlsvc("shapes", both)
    robot = load_robot(both)
    pairs = set(map(frozenset, Probe(robot).pairs))
    assert {"a_fore", "b_fore"} in pairs
    assert {"a_base", "a_fore"} in pairs
    assert {"a_turret", "b_turret"} not in pairs
    assert robot.settings.shapes.links["b_turret"].capsules == ()
    assert file.read_bytes() == own
