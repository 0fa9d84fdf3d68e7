<?xml version="1.0" encoding="UTF-8"?>
<!-- Lists the jars of BouncyCastle's MLS interop server. `make interop` copies them to .build. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mls-driver</groupId>
  <artifactId>bouncycastle-interop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <bouncycastle.version>1.84</bouncycastle.version>
    <grpc.version>1.85.1</grpc.version>
  </properties>

  <build>
    <directory>${project.basedir}/../../.build/maven</directory>
  </build>

  <dependencies>
    <dependency>
      <groupId>org.bouncycastle</groupId>
      <artifactId>bcmls-jdk18on</artifactId>
      <version>${bouncycastle.version}</version>
    </dependency>
    <!-- That jar holds the service and its stubs, but does not ask for gRPC. -->
    <dependency>
      <groupId>io.grpc</groupId>
      <artifactId>grpc-netty-shaded</artifactId>
      <version>${grpc.version}</version>
    </dependency>
    <dependency>
      <groupId>io.grpc</groupId>
      <artifactId>grpc-protobuf</artifactId>
      <version>${grpc.version}</version>
    </dependency>
    <dependency>
      <groupId>io.grpc</groupId>
      <artifactId>grpc-stub</artifactId>
      <version>${grpc.version}</version>
    </dependency>
  </dependencies>
</project>
