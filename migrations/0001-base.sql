-- The one clock that decisions are made by, on every replica.
create function vault_now() returns timestamptz
  language sql stable
  return date_trunc('milliseconds', statement_timestamp());

create table tenants (
  name text collate "C" primary key,
  -- The wrapping key for new artifacts. Uploads read it under the tenant's shared lock.
  key_version integer not null default 1,
  created_at timestamptz not null default vault_now()
);
