"""The toolset. Its tools write only their own run's rows and must work unattended, so none asks."""

from pathlib import Path
from typing import Any

from sureloop import Toolset

from ..providers import open_providers
from ..providers.allowance import TOOL_SECONDS
from ..store import erase_runs, export_runs
from . import details, portraits, runs, searches

# Results quote captions, tags and names, which are other people's text.
toolset = Toolset(
    "video_discovery",
    migrations=Path(__file__).parents[1] / "migrations",
    lifespan=open_providers,
    untrusted=True,
)
# A repeat finds its rows stored, and a run's budget bounds what it can spend.
UNATTENDED: dict[str, Any] = {"effect": "idempotent", "approval": "never", "repeatable": True}

# After a crash these run again, and find stored whatever they had paid for and saved.
for fetching in (
    searches.douyin_search,
    searches.douyin_search_tikhub,
    searches.douyin_user_videos,
    details.douyin_detail,
    portraits.get_content_fans_portrait,
    portraits.get_account_fans_portrait,
    portraits.batch_fetch_portraits,
):
    toolset.add(fetching, **UNATTENDED, timeout=TOOL_SECONDS)

for storing in (
    runs.create_video_discovery_run,
    searches.record_video_search_page,
    runs.batch_save_video_candidate_evaluations,
    runs.audit_video_discovery_run,
):
    toolset.add(storing, **UNATTENDED, transactional=True)

toolset.add(portraits.normalize_age_portraits, effect="read")
toolset.add(runs.audit_video_discovery_process, effect="read")
toolset.add(runs.query_video_discovery_state, effect="read", direct=True)

toolset.on_export(export_runs)
toolset.on_erase(erase_runs)
