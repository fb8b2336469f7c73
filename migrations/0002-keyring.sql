-- One row: the keyring key, wrapped by the root key. Rotating the root key replaces it, id and all.
create table keyring (
  singleton boolean primary key default true check (singleton),
  id text collate "C" not null,
  root_key text not null,
  wrapped bytea not null,
  created_at timestamptz not null default vault_now()
);

-- Wrapped by the keyring key. Only wrapping keys have versions past 1. A retired one keeps its row, less the key.
create table tenant_keys (
  tenant text collate "C" not null references tenants (name),
  purpose text not null check (purpose in ('wrapping', 'hashing', 'signing', 'text')),
  version integer not null,
  wrapped bytea,
  created_at timestamptz not null default vault_now(),
  retired_at timestamptz,
  primary key (tenant, purpose, version),
  check ((wrapped is null) = (retired_at is not null))
);

-- A row for each tenant whose artifacts' keys are being moved to `version`, with how far that has come.
create table rewraps (
  tenant text collate "C" primary key references tenants (name),
  version integer not null,
  after_id text collate "C" not null default '',
  rewrapped bigint not null default 0,
  advanced_at timestamptz not null default vault_now()
);
