-- A grant's state is not stored: it follows from these columns and the clock whenever it is asked for.
create table grants (
  id text collate "C" primary key,
  tenant text collate "C" not null references tenants (name),
  requester_id text collate "C" not null,
  requester_name text not null,
  role text not null,
  scope jsonb not null,
  -- The reason and the incident. Null if the row was rebuilt from the log.
  sealed_text bytea,
  duration_seconds integer not null check (duration_seconds > 0),
  emergency boolean not null,
  approvals_required integer not null check (emergency or approvals_required > 0),
  approver_ids text[] not null default '{}' check (requester_id <> all (approver_ids)),
  policy_version text not null,
  requested_at timestamptz not null,
  lapses_at timestamptz not null,
  -- The window. Until the last approval it has no end, and its start is the one asked for.
  starts_at timestamptz,
  ends_at timestamptz check (ends_at is null or cardinality(approver_ids) >= approvals_required),
  closed text check (closed in ('denied', 'revoked')),
  -- Set while an emergency owes its review.
  unreviewed boolean not null,
  review_due_at timestamptz,
  overdue_announced boolean not null default false,
  -- Set while a revocation by the trigger below has yet to be logged and announced.
  unannounced_reason text,
  steps jsonb not null
);
create index grants_by_tenant on grants (tenant, id);
create index grants_by_requester on grants (requester_id, (coalesce(ends_at, lapses_at)));
create index grants_unreviewed on grants (review_due_at) where unreviewed;
create index grants_unannounced on grants (id) where unannounced_reason is not null;

-- Losing a role, or being disabled, revokes in the same transaction, so that getting either back revives nothing.
-- It is a trigger so that it holds for every path: an admin, the OIDC provider's groups, recovery.
create function revoke_lost_grants() returns trigger language plpgsql as $$
declare
  reason text := case when new.disabled then 'principal_disabled' else 'role_lost' end;
begin
  update grants
  set closed = 'revoked',
    unannounced_reason = reason,
    steps = steps || jsonb_build_object('action', 'revoke', 'time', vault_now(), 'actor', null, 'reason_code', reason)
  where requester_id = new.id and coalesce(ends_at, lapses_at) > vault_now() and closed is null
    and (new.disabled or role <> all (new.roles));
  return null;
end $$;

create trigger revoke_lost_grants after update of roles, disabled on principals
  for each row execute function revoke_lost_grants();

-- The version of the policy that a server last started with.
create table policy_in_force (
  one boolean primary key default true check (one),
  version text not null
);
