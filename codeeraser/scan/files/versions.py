"""When each version of a file stood in a repository."""

from pathlib import Path

from codeeraser.scan.files.git import all_commits, changes_by, find_object, git, git_text


def lives(top: str) -> dict[str, tuple[int, int]]:
    """By blob, in commit times. A version that nothing has replaced yet ends where it starts."""
    commits = all_commits(top)
    rows = git_text(top, "rev-list", "--no-walk", "--timestamp", "--stdin", feed=commits)
    times = {commit: int(time) for time, commit in map(str.split, rows.splitlines())}
    starts: dict[str, int] = {}
    ends: dict[str, int] = {}
    for change in changes_by(top, commits, ["."]):
        time = times[str(change.commit)]
        starts[change.blob] = min(time, starts.get(change.blob, time))
        ends[change.replaced] = max(time, ends.get(change.replaced, time))
    return {blob: (start, max(start, ends.get(blob, 0))) for blob, start in starts.items()}


def find_commit(top: str, revision: str) -> str | None:
    found = find_object(Path(top), f"{revision}^{{commit}}")
    return found.blob if found else None


def time_of(top: str, commit: str) -> int:
    return int(git_text(top, "rev-list", "--no-walk", "--timestamp", commit, "--").split()[0])


def blobs_at(top: str, commit: str) -> set[str]:
    rows = git(top, "ls-tree", "-r", "-z", commit).split(b"\0")
    return {row.split()[2].decode() for row in rows if row}
