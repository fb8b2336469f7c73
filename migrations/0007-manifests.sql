-- Written once and never updated. `document` is the manifest as it is served, hash included.
create table manifests (
  tenant text not null references tenants,
  run_id text collate "C" not null,
  document json not null,
  primary key (tenant, run_id)
);
