# A tool team's runner, in a namespace of its own. Copy this folder, and replace `shop` throughout.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop-tools
resources:
  - runner.yaml
components:
  - ../components/pods
configMapGenerator:
  - name: sureloop-shop
    literals:
      - SURELOOP_KAFKA_SERVERS=kafka.example.com:9093
      - SURELOOP_KAFKA_REPLICATION=3
      - SURELOOP_KAFKA_MIN_IN_SYNC=2
      - SURELOOP_KAFKA_RETENTION_HOURS=24
      # The loop's own name for storage does not resolve from here.
      - SURELOOP_STORAGE_URL=http://sureloop-storage.sureloop.svc:8000
      - SURELOOP_DRAIN_SECONDS=20
