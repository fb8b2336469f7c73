-- One row. The bucket's marker holds the same id.
create table vault_state (
  singleton boolean primary key default true check (singleton),
  id text collate "C" not null,
  -- Set from the first step of a recovery to its last. No server serves meanwhile.
  recovering boolean not null default false,
  -- The id of the latest recovery, and for each action how many events it could not apply again.
  recovery text not null default '',
  not_restored jsonb not null default '{}',
  -- When the bucket was last listed in full.
  scanned_at timestamptz
);
insert into vault_state (id) values (gen_random_uuid());

-- Keys in the bucket that no row of `objects` names. Those that a recovery kept wait for the operator.
create table strays (
  key text collate "C" primary key,
  object_id text collate "C" not null,
  size bigint not null,
  kept boolean not null,
  seen_at timestamptz not null default vault_now()
);

-- Uploads that the log records, but whose rows and keys were in a database that was lost.
create table lost_uploads (
  artifact_id text collate "C" primary key,
  tenant text collate "C" not null,
  run_id text collate "C" not null,
  uploader_id text collate "C" not null,
  uploaded_at timestamptz not null,
  recovery text not null
);
create index lost_uploads_by_run on lost_uploads (run_id, tenant);
