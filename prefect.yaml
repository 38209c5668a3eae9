# For a work pool whose workers have counterhouse installed: edit the path, the schedule and the pool, then `prefect deploy`.
name: counterhouse
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /srv/counterhouse

deployments:
  - name: nightly
    entrypoint: counterhouse.flows.prefect_flow.scheduled
    parameters:
      config: /srv/counterhouse/counterhouse.toml
    concurrency_limit: 1
    schedules:
      - {cron: "0 3 * * *", timezone: UTC}
    work_pool:
      name: counterhouse
      job_variables:
        env:  # a worker imports Prefect before counterhouse can turn these off
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
