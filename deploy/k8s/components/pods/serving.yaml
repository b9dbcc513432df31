apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      # 5 s of preStop, a write whose timeout is 600 s, and 15 s to close connections.
      # A pod exits as soon as it is done, which without a running write takes 40 s at most.
      terminationGracePeriodSeconds: 630
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/part-of: sureloop}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: main
          ports:
            - {name: http, containerPort: 8000}
          # Some services open their port only once their servers answer.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          # It stays true while a server is down, so an outage restarts nothing.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
            # A process that has hung finishes no write.
            terminationGracePeriodSeconds: 45
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
