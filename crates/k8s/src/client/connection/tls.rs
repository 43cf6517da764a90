//! TLS that accepts the certificates that kubectl accepts, where rustls alone is stricter.

use super::config::{data_or_file, given};
use super::pool::Stream;
use crate::client::api::root_cause;
use kube::config::Cluster;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use std::sync::{Arc, LazyLock};
use tokio_rustls::{TlsConnector, client::TlsStream, rustls};

// ring is deprecated for having no post-quantum algorithms. It is what kube is built with here.
#[allow(deprecated)]
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(ring::default_provider()));

/// A client's certificates and key.
#[derive(Clone)]
pub(super) struct Identity(Arc<CertifiedKey>);

impl Identity {
    pub(super) fn from_pem(certificates: &[u8], key: &[u8]) -> Result<Identity, String> {
        let chain = read_certificates(certificates);
        let leaf = chain.first().ok_or("the client certificate is not a certificate in PEM")?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key is not an unencrypted key in PEM")?;
        let key = PROVIDER
            .key_provider
            .load_private_key(key)
            .map_err(|_| "the client key must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")?;
        // rustls would check this by parsing the certificate, which it cannot do for X.509 version 1.
        if key.public_key().is_some_and(|public| !leaf.windows(public.len()).any(|part| *part == *public)) {
            return Err("the client key does not belong to the client certificate".to_owned());
        }
        Ok(Identity(Arc::new(CertifiedKey::new(chain, key))))
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Identity) -> bool {
        self.0.cert == other.0.cert
    }
}

fn read_certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

/// Whom to trust.
pub(super) struct Tls {
    trust: Arc<Trust>,
    /// It is read again for each connection, because a pod's is replaced when the cluster changes its authority.
    authority_file: Option<String>,
}

impl Tls {
    pub(super) fn new(cluster: &Cluster) -> Result<Tls, String> {
        if cluster.insecure_skip_tls_verify == Some(true) {
            return Ok(Tls { trust: Arc::default(), authority_file: None });
        }
        let data = given(&cluster.certificate_authority_data);
        let file = given(&cluster.certificate_authority).filter(|_| data.is_none());
        let trust = match data_or_file("certificate authority", data, file)? {
            Some(pem) => Trust::in_authority(&pem)?,
            None => Trust::in_system()?,
        };
        let authority_file = file.filter(|file| std::path::Path::new(file).is_file()).map(str::to_owned);
        Ok(Tls { trust: Arc::new(trust), authority_file })
    }

    pub(super) async fn secure(
        &self,
        stream: Stream,
        name: &str,
        identity: Option<&Identity>,
        protocols: &[&str],
    ) -> Result<TlsStream<Stream>, String> {
        let name = ServerName::try_from(name.to_owned()).map_err(|_| format!("\"{name}\" is not a valid host name"))?;
        let latest = self.authority_file.as_ref().and_then(|file| Trust::in_authority(&std::fs::read(file).ok()?).ok());
        let builder = ClientConfig::builder_with_provider(Arc::clone(&PROVIDER))
            .with_safe_default_protocol_versions()
            .map_err(|error| explain(&error))?
            .dangerous()
            .with_custom_certificate_verifier(latest.map_or_else(|| Arc::clone(&self.trust), Arc::new));
        let mut config = match identity {
            Some(Identity(key)) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(Arc::clone(key)))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
        TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|error| explain(&error))
    }
}

#[derive(Debug, Default)]
struct Trust {
    /// There is none with `insecure-skip-tls-verify`.
    verifier: Option<Arc<dyn ServerCertVerifier>>,
    authorities: Vec<CertificateDer<'static>>,
}

impl Trust {
    fn in_authority(pem: &[u8]) -> Result<Trust, String> {
        let (authorities, mut roots) = (read_certificates(pem), RootCertStore::empty());
        roots.add_parsable_certificates(authorities.iter().cloned());
        let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&PROVIDER)).build();
        let verifier = verifier.map_err(|_| "the certificate authority is not a certificate in PEM")?;
        Ok(Trust { verifier: Some(verifier), authorities })
    }

    fn in_system() -> Result<Trust, String> {
        let verifier = rustls_platform_verifier::Verifier::new(Arc::clone(&PROVIDER)).map_err(|_| {
            "no certificate authority is given, and this system trusts none: \
             name one in the kubeconfig, or install the system's CA certificates"
        })?;
        Ok(Trust { verifier: Some(Arc::new(verifier)), authorities: Vec::new() })
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(verifier) = &self.verifier else { return Ok(ServerCertVerified::assertion()) };
        match verifier.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // A certificate that is itself trusted needs no issuer, and may be marked as an authority.
            // Its dates are checked before either of those, and its name after.
            Err(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if self.authorities.contains(certificate) =>
            {
                verify_server_name(&certificate.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let Some(verifier) = &self.verifier else { return Ok(HandshakeSignatureValid::assertion()) };
        verifier.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let Some(verifier) = &self.verifier else { return Ok(HandshakeSignatureValid::assertion()) };
        verifier.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = PROVIDER.signature_verification_algorithms.supported_schemes();
        // ring cannot check these, which does not matter when nothing is checked.
        schemes.extend(self.verifier.is_none().then_some(SignatureScheme::ECDSA_NISTP521_SHA512));
        schemes
    }
}

/// Says what went wrong with a connection. rustls would give some errors only as the names of its types.
pub(super) fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    use CertificateError::*;
    let wrapped = std::iter::successors(Some(error), |error| error.source())
        .find_map(|error| error.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref::<rustls::Error>());
    let flaw = match wrapped {
        Some(rustls::Error::InvalidCertificate(flaw)) => flaw,
        Some(rustls::Error::InvalidMessage(_)) => return "it does not speak TLS".to_owned(),
        _ => return root_cause(error),
    };
    match flaw {
        // The second comes from another cluster's authority, since they are all called "kubernetes".
        UnknownIssuer | BadSignature => "its certificate is signed by an unknown authority".to_owned(),
        Expired | ExpiredContext { .. } => "its certificate has expired".to_owned(),
        NotValidYet | NotValidYetContext { .. } => "its certificate is not valid yet".to_owned(),
        NotValidForNameContext { expected, .. } => format!("its certificate is not for the name {}", expected.to_str()),
        Other(why) if why.to_string() == "CaUsedAsEndEntity" => {
            "its certificate is marked as an authority, and is not one that is trusted".to_owned()
        }
        _ => format!("its certificate cannot be used: {flaw}"),
    }
}
