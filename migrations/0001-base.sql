-- The one clock that decisions are made by, on every replica.
create function vault_now() returns timestamptz
  language sql stable
  return date_trunc('milliseconds', statement_timestamp());

create table tenants (
  name text collate "C" primary key,
  -- The wrapping key for new artifacts. It changes only under the tenant's exclusive lock.
  key_version integer not null default 1,
  created_at timestamptz not null default vault_now()
);

-- How often each tenant's lock was taken exclusively. What an upload checked stays true while this stands still.
create table tenant_epochs (
  tenant text collate "C" primary key,
  epoch bigint not null
);

-- Takes the tenants' locks, shared, and returns those that are locked or have moved past the given epochs.
-- As a volatile function it reads the epochs after it has the locks, which one plain statement could not.
create function changed_tenants(names text[], epochs bigint[]) returns text[] language plpgsql volatile as $$
declare
  locked text[] := array(
    select name from unnest(names) name where not pg_try_advisory_xact_lock_shared(hashtextextended(name, 1)));
begin
  return locked || array(
    select name from unnest(names, epochs) seen (name, epoch)
    where epoch <> (select epoch from tenant_epochs where tenant = name));
end
$$;
