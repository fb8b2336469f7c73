create table principals (
  id text collate "C" primary key,
  tenant text not null references tenants (name),
  name text not null,
  type text not null check (type in ('service', 'person')),
  roles text[] not null,
  disabled boolean not null default false,
  -- A local principal has a login (its name in lower case); a provider's person has a provider_id instead.
  login text collate "C",
  provider_id text collate "C",
  password_hash text,
  created_at timestamptz not null default vault_now(),
  roles_changed_at timestamptz,
  password_reset_at timestamptz,
  unique (tenant, login),
  unique (tenant, provider_id),
  check ((login is null) <> (provider_id is null)),
  check (password_hash is null or (type = 'person' and provider_id is null))
);

-- API keys, people's tokens, run tokens, and the one-time codes that hand an OIDC sign-in to the command line.
create table credentials (
  id text collate "C" primary key,
  principal_id text collate "C" not null references principals (id),
  kind text not null check (kind in ('key', 'session', 'run', 'code')),
  secret_hash text collate "C",
  label text,
  -- A run token's run, and the key that made it.
  run_id text,
  parent_id text collate "C",
  created_at timestamptz not null default vault_now(),
  expires_at timestamptz,
  revoked_at timestamptz,
  last_used_at timestamptz
);
-- Without `id`, or a plan made while the table is small might look ids up here, by reading all of it.
create index credentials_by_principal on credentials (principal_id, kind);
create index credentials_by_code on credentials (secret_hash) where kind = 'code';
create index credentials_by_expiry on credentials (expires_at) where kind <> 'key';

-- Each step by which an admin could pose as someone, kept where approvers can see it.
create table role_changes (
  seq bigint generated always as identity primary key,
  tenant text not null references tenants (name),
  principal_id text collate "C" not null references principals (id),
  actor_id text collate "C" not null,
  change text not null,
  added text[] not null,
  removed text[] not null,
  time timestamptz not null default vault_now()
);
create index role_changes_by_tenant on role_changes (tenant, seq);
