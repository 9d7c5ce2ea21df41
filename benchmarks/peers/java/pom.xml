<?xml version="1.0" encoding="UTF-8"?>
<!-- This only names the jars that ShortQuery.java needs beside the Java library's own. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>onnxbake</groupId>
  <artifactId>benchmark-peers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>ai.djl.huggingface</groupId>
      <artifactId>tokenizers</artifactId>
      <version>0.36.0</version>
    </dependency>
  </dependencies>
</project>
