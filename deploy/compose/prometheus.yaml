global:
  evaluation_interval: 15s

rule_files: [alerts.yaml]

otlp:
  promote_resource_attributes: [host.name, tooltrail.sender, team, k8s.namespace.name, k8s.pod.name]

storage:
  tsdb:
    out_of_order_time_window: 1d # for what waited in the Collector's queue
