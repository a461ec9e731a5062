"""The tables of survey.sqlite."""

FILE_NAME = "survey.sqlite"
FORMAT_VERSION = 2
STATEMENTS = (
    """CREATE TABLE run (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    job TEXT NOT NULL,
    model TEXT NOT NULL,        -- JSON: the content of model.json
    settings TEXT NOT NULL,     -- JSON
    assets TEXT NOT NULL,       -- JSON: the inventory rows of each matched asset_id
    run_at TEXT NOT NULL,       -- ISO 8601, UTC
    is_finished INTEGER NOT NULL
)""",
    """CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sequence INTEGER,           -- the order in the run, from 0; NULL for a pruned frame that has corrections
    name TEXT NOT NULL,         -- the image column of results.csv
    path BLOB,                  -- relative to this directory, in the file system's encoding; NULL for an array
    frame_index INTEGER,        -- within a video or a multi-page TIFF
    content_hash TEXT,
    pixel_hash TEXT,            -- of the decoded image, which a change of metadata does not alter
    file_signature TEXT,        -- size and timestamps of the file when content_hash was computed
    embedded_metadata TEXT,     -- JSON: the time and position in the file itself
    time TEXT,                  -- ISO 8601
    latitude REAL,
    longitude REAL,
    heading_deg REAL,
    route TEXT,
    direction TEXT,
    lane TEXT,
    chainage_m REAL,
    asset_id TEXT,
    temperature_c REAL,
    mm_per_px REAL,
    other_metadata TEXT         -- JSON: camera, tabular features and flags
)""",
    "CREATE INDEX frames_by_sequence ON frames (sequence)",
    "CREATE INDEX frames_by_name ON frames (name)",
    """CREATE TABLE predictions (
    frame_id INTEGER PRIMARY KEY REFERENCES frames,
    cache_key TEXT,             -- hash of all that the prediction and its files depend on; NULL when stale
    files TEXT NOT NULL,        -- JSON: the overlays, previews and mask
    error TEXT,
    prediction TEXT             -- JSON: the job's prediction record, in pixels; NULL with an error
)""",
    """CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    frame_id INTEGER NOT NULL REFERENCES frames,
    content_hash TEXT NOT NULL, -- a correction applies only while the frame has this content
    correction TEXT NOT NULL,   -- JSON: the job's correction record
    created_at TEXT NOT NULL,   -- ISO 8601, UTC
    undone_at TEXT
)""",
    "CREATE INDEX corrections_by_frame ON corrections (frame_id)",
    """CREATE TABLE probes (
    key TEXT PRIMARY KEY,       -- hash of the input files' signatures and the settings that the value depends on
    value TEXT NOT NULL         -- JSON: the pages of a TIFF, the index of a video, or an estimated camera
)""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
METADATA_COLUMNS = (
    *("time", "latitude", "longitude", "heading_deg", "route", "direction", "lane", "chainage_m", "asset_id"),
    *("temperature_c", "mm_per_px"),
)
"""The attributes of `FrameMetadata` that have a column. The others are in `other_metadata`."""
