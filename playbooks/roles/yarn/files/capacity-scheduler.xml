<?xml version="1.0"?>
<!-- Written by trainyard. -->
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>100</value></property>
  <!-- A run of Angel has two masters. -->
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>0.8</value></property>
  <!-- Else the first host to report gets all of a small application. -->
  <property><name>yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled</name><value>false</value></property>
  <property><name>yarn.scheduler.capacity.node-locality-delay</name><value>-1</value></property>
</configuration>
