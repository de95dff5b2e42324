<?xml version="1.0" encoding="UTF-8"?>
<AgentControllerConfiguration>
  <AgentControllerEnvironment>
    <Variable name="JAVA_PROFILER_HOME" position="replace" value="%TPTP_AC_HOME%/plugins/org.eclipse.tptp.javaprofiler"/>
  </AgentControllerEnvironment>
  <ApplicationAliases>
    <!-- The workbench launches "java.exe" on every platform. With no path, that is the java of JAVA_HOME or PATH. -->
    <Application executable="java.exe" path="%JAVA_PATH%"/>
  </ApplicationAliases>
  <Connection>
    <TransportLayer type="TPTP_CCTL">
      <Configuration>
        <Port>10002</Port>
        <SecuredPort>10003</SecuredPort>
        <FilePort>10005</FilePort>
        <IsDataMultiplexed>false</IsDataMultiplexed>
        <!-- Other hosts need security, which needs Certificate, PrivateKey and Users. See docs/security.md. -->
        <SecurityEnabled>false</SecurityEnabled>
        <Hosts>
          <Allow host="LOCAL"/>
        </Hosts>
      </Configuration>
    </TransportLayer>
  </Connection>
</AgentControllerConfiguration>
