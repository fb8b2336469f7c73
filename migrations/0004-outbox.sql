-- Notices that wait for delivery, one row for each destination. A delivered row is deleted.
create table outbox (
  seq bigint generated always as identity primary key,
  id text collate "C" not null,
  tenant text not null references tenants (name),
  -- A keyed hash of the destination's URL, which may itself be a secret.
  channel text collate "C" not null,
  sealed_notice bytea not null,
  urgent boolean not null,
  attempts integer not null default 0,
  created_at timestamptz not null default vault_now(),
  due_at timestamptz not null default vault_now()
);
create index outbox_due on outbox (due_at);
