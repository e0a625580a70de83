"""What the language server uses besides the public API. It may change between releases."""

from codeeraser.api.session import Export, Outlook, Session
from codeeraser.core.advice import ADVICE, RISKS, level
from codeeraser.core.bugs import describe_bug
from codeeraser.core.extras import require_engine
from codeeraser.core.forecast import Forecast
from codeeraser.core.model_id import FileStamp, file_stamp, folder_signs
from codeeraser.core.ollama import local_models
from codeeraser.core.printable import printable
from codeeraser.core.records import read_record, write_record
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import NOT_FROM_FILE, TYPES, choices
from codeeraser.core.storage import locked, write_atomically
from codeeraser.core.verdict import Verdict
from codeeraser.jobs import releases
from codeeraser.jobs.baseline import mark_not_secret, take_back_marks
from codeeraser.jobs.finder import Finder, is_committed, read_text
from codeeraser.jobs.project import Change, Project
from codeeraser.jobs.rereading import read_overview, read_report
from codeeraser.jobs.rotation import mark_rotated
from codeeraser.jobs.scan import is_listed
from codeeraser.jobs.status import StatusResult
from codeeraser.report import render_template
from codeeraser.scan.files.git import repository_of
from codeeraser.scan.lookups.edits import Lookup
from codeeraser.scan.records import Finding
from codeeraser.scan.text.lines import LineIndex, line_end, line_start
from codeeraser.scan.text.notebooks import cells, language_of
from codeeraser.state.status import Standing, explain
